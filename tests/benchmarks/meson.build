# Built with the tests, and run by the scripts beside them.
benchmark_settings = {
  'include_directories': source_include,
  'dependencies': [cuda_headers, sim_system],
  'override_options': ['optimization=2'],
}
profiler = shared_library('profiler', 'profiler.c')
executable('events', 'events.c', link_with: [profiler, sim_driver], kwargs: benchmark_settings)
executable('launches', 'launches.c', kwargs: benchmark_settings)
shared_module('empty', 'empty.c')
