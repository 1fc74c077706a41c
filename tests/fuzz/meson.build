# test_fuzz.py builds these with Clang. Any other build only compiles them.

has_fuzzer = '-fsanitize=fuzzer-no-link' in get_option('c_args')
foreach name, sources : {
  'request': ['request.c', '../../src/tracer/hooks/requests.c'],
  'snapshot': ['snapshot.c', 'snapshot_mutator.c'],
  'suppressions': ['suppressions.c'],
}
  build_target('fuzz-' + name, sources,
    target_type: has_fuzzer ? 'executable' : 'static_library',
    include_directories: source_include,
    dependencies: [dependency('jansson'), cc.find_library('m')],
    link_with: offline,
    link_args: has_fuzzer ? ['-fsanitize=fuzzer'] : [],
  )
endforeach
