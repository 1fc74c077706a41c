# The programs that are run bare and traced. pytest runs the tests themselves.

host_settings = {
  'include_directories': [simulator_include, public_include, '../integration/programs'],
  'dependencies': [cuda_headers, sim_system, cc.find_library('m')],
  'override_options': program_options,
}
host_common = static_library('host_common', 'programs/common.c', kwargs: host_settings)
host_libraries = [host_common, program_support, sim_driver, sim_runtime]

neighbour = shared_library('neighbour', 'programs/neighbour.c', link_with: [sim_driver, sim_runtime],
  kwargs: host_settings)
executable('life', 'programs/life.c', link_with: [host_libraries, neighbour], kwargs: host_settings)
foreach name : ['allocator', 'files', 'forker', 'jobs', 'loader', 'threads']
  executable(name, 'programs' / name + '.c', link_with: host_libraries, kwargs: host_settings)
endforeach

foreach name, extra : {
  'joiner': {},
  'lodger': {'link_with': sim_runtime_12},
  'opener': {'link_args': '-Wl,--enable-new-dtags,-rpath,$ORIGIN/private'},
  'quitter': {},
  'rival': {},
  'staller': {},
  'starver': {},
  'worker': {'link_with': sim_runtime},
}
  shared_module(name, 'programs' / name + '.c', name_prefix: '', kwargs: host_settings + extra)
endforeach
shared_module('rival-dlsym', 'programs/rival.c', c_args: '-DHOOKS_DLSYM', name_prefix: '',
  kwargs: host_settings)

# The library's own objects, with an arena that makes a system call for every request.
shared_library('gpumemtrace-frugal', '../../src/base/arena.c',
  objects: tracer_library.extract_all_objects(recursive: false),
  include_directories: source_include,
  c_args: '-DCHUNK_BYTES=32',
  gnu_symbol_visibility: 'hidden',
  dependencies: libc,
  link_with: common,
  link_args: ['-Wl,-z,nodelete', '-Wl,-z,now'],
)
