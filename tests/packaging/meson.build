shared_library('torch_cuda', 'workspace.cpp')

# For test_aarch64.py. The inner library can be found only by the outer one's run path.
loader_settings = {'name_prefix': '', 'dependencies': sim_system}
shared_module('inner', 'loader.c', c_args: '-DINNER', kwargs: loader_settings)
shared_library('outer', 'loader.c', c_args: '-DOUTER', build_rpath: '$ORIGIN',
  dependencies: sim_system)
executable('loader', 'loader.c', dependencies: sim_system)
executable('callers', 'callers.c', dependencies: cuda_headers, link_with: sim_driver)
