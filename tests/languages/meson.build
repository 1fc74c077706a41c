# The native parts of the stand-ins, and hosts for libraries opened with RTLD_DEEPBIND.

language_settings = program_settings + {
  'include_directories': [simulator_include, include_directories('../integration/programs')],
}

shared_library(
  'lantern',
  'programs/lantern.cpp',
  link_with: [sim_c10_cuda, sim_torch_cpu],
  kwargs: language_settings,
)
shared_module('torchpkg', 'programs/torchpkg.c', name_prefix: '', kwargs: language_settings)

foreach kind, flags : {
  'lazy': [[], ['-Wl,-z,lazy', '-Wl,-z,norelro']],
  'now': [['-fno-plt'], ['-Wl,-z,now', '-Wl,-z,relro']],
}
  deep_settings = language_settings + {'c_args': flags[0], 'link_args': flags[1]}
  deep_dependency = shared_library(
    'deep_dependency-' + kind,
    'programs/deep_dependency.c',
    link_with: sim_driver,
    kwargs: deep_settings,
  )
  shared_library(
    'deep_plugin-' + kind,
    'programs/deep_plugin.c',
    link_with: [deep_dependency, sim_driver],
    kwargs: deep_settings,
  )
endforeach
shared_library(
  'own_allocator',
  'programs/deep_dependency.c',
  c_args: '-DOWN_ALLOCATOR',
  kwargs: language_settings,
)

# Only its RUNPATH leads to the plugins.
executable(
  'deep_host',
  'programs/deep_host.c',
  link_with: program_support,
  link_args: '-Wl,--enable-new-dtags',
  build_rpath: '$ORIGIN',
  export_dynamic: true,
  kwargs: language_settings,
)

foreach language, flags : {'julia': [], 'r': ['-DAS_R']}
  executable(
    'future_' + language,
    'programs/future_runtime.c',
    c_args: flags,
    link_with: [program_support, sim_driver],
    export_dynamic: true,
    kwargs: language_settings,
  )
endforeach
