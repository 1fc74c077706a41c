# CUDA 12's libraries, with what a real program that nvcc has compiled needs of them.
runtime_core = static_library(
  'runtime_core',
  c_args: ['-DSIM_RUNTIME_VERSION=12000', '-DcudaLaunchKernel=sim_launch_kernel'],
  include_directories: simulator_include,
  pic: true,
  kwargs: sim_runtime_settings,
)
shared_library(
  'cudart.so',
  'calls.c',
  'kernels.cpp',
  name_suffix: '12',
  include_directories: simulator_include,
  dependencies: [cuda_headers, sim_system],
  link_whole: runtime_core,
  link_with: sim_driver,
  link_args: '-Wl,--default-symver',
  override_options: unoptimized + ['cpp_std=c++17'],
)
shared_library(
  'cublas.so',
  '../cublas.c',
  'products.c',
  name_suffix: '12',
  include_directories: simulator_include,
  link_with: sim_runtime_static,
  link_args: '-Wl,--default-symver',
  override_options: unoptimized,
)
