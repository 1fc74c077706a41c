# The programs that are run bare and traced. pytest runs the tests themselves.

host_settings = {
  'include_directories': [simulator_include, public_include, '../integration/programs'],
  'dependencies': [cuda_headers, sim_system, cc.find_library('m')],
  'override_options': program_options,
}
host_common = static_library('host_common', 'programs/common.c', kwargs: host_settings)
host_libraries = [host_common, program_support, sim_driver, sim_runtime]

foreach name : ['threads']
  executable(name, 'programs' / name + '.c', link_with: host_libraries, kwargs: host_settings)
endforeach

shared_module('worker', 'programs/worker.c', link_with: sim_runtime, name_prefix: '',
  kwargs: host_settings)
