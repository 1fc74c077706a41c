# Stand-ins for NVIDIA's libraries and for frameworks. None of this is installed.

simulator_include = include_directories('.')
simulator_folder = meson.current_build_dir()

# The tracer reads the stacks inside these libraries, so their frames must stay as they are written.
unoptimized = ['optimization=0']

sim_machine = static_library(
  'sim_machine',
  'machine.c',
  pic: true,
  gnu_symbol_visibility: 'hidden',
)

sim_driver_parts = static_library(
  'sim_driver',
  'driver/array.c',
  'driver/code.c',
  'driver/context.c',
  'driver/cubin.c',
  'driver/device.c',
  'driver/graph.c',
  'driver/handle.c',
  'driver/kernel.c',
  'driver/memory.c',
  'driver/pool.c',
  'driver/space.c',
  'driver/stream.c',
  'driver/virtual.c',
  dependencies: cuda_headers,
  pic: true,
  gnu_symbol_visibility: 'hidden',
  override_options: unoptimized,
)

sim_system = [
  dependency('threads'),
  meson.get_compiler('c').find_library('dl', required: false),
]

sim_driver_settings = {
  'sources': files('driver/entries.c'),
  'include_directories': simulator_include,
  'dependencies': [cuda_headers, sim_system],
  'link_whole': sim_driver_parts,
  'link_with': sim_machine,
  'link_args': '-Wl,-Bsymbolic',
  'gnu_symbol_visibility': 'hidden',
  'override_options': unoptimized,
  'soversion': '1',
}
sim_driver = shared_library('cuda', kwargs: sim_driver_settings)
subdir('cuda-11.8')

shared_library('simkernel', 'simkernel.c', gnu_symbol_visibility: 'hidden')

sim_nvml = shared_library(
  'nvidia-ml',
  'nvml.c',
  link_with: sim_machine,
  dependencies: sim_system,
  gnu_symbol_visibility: 'hidden',
  soversion: '1',
)

sim_runtime_settings = {
  'sources': files('runtime/runtime.c'),
  'dependencies': [cuda_headers, sim_system],
  'override_options': unoptimized,
}
# Like the real one, it has no debug information.
sim_runtime_static = static_library(
  'cudart_static',
  pic: true,
  gnu_symbol_visibility: 'hidden',
  kwargs: sim_runtime_settings + {'override_options': unoptimized + ['debug=false']},
)

# As in the real ones, each symbol's version is the library's name.
sim_runtime = shared_library(
  'cudart',
  soversion: '13',
  link_args: '-Wl,--default-symver',
  kwargs: sim_runtime_settings,
)
sim_runtime_12 = shared_library(
  'cudart.so',
  name_suffix: '12',
  c_args: '-DSIM_RUNTIME_VERSION=12000',
  link_args: '-Wl,--default-symver',
  kwargs: sim_runtime_settings,
)

sim_cublas = shared_library(
  'cublas',
  'cublas.c',
  link_with: sim_runtime_static,
  gnu_symbol_visibility: 'hidden',
  override_options: unoptimized,
  soversion: '13',
)

sim_torch_settings = {
  'dependencies': [cuda_headers, sim_system],
  'override_options': unoptimized + ['cpp_std=c++17'],
}
sim_c10 = shared_library('c10', 'torch/c10.cpp', kwargs: sim_torch_settings)
sim_c10_cuda = shared_library(
  'c10_cuda',
  'torch/allocator.cpp',
  link_with: [sim_c10, sim_runtime],
  kwargs: sim_torch_settings,
)
sim_torch_cpu = shared_library(
  'torch_cpu',
  'torch/engine.cpp',
  link_with: [sim_c10_cuda, sim_runtime],
  kwargs: sim_torch_settings,
)
shared_library(
  'torch_python',
  'torch/bindings.cpp',
  link_with: [sim_c10, sim_c10_cuda, sim_torch_cpu, sim_runtime],
  kwargs: sim_torch_settings,
)

# Its name makes it PyTorch's allocator to the tracer.
shared_library('c10_cuda_on_host', 'torch/on_host.cpp', kwargs: sim_torch_settings)

subdir('compiled')
subdir('torch-releases')
subdir('cupy/cuda')
subdir('pools')

# Linked by name, which leaves no run path: they get whichever libcuda.so.1 the loader finds.
foreach example : ['demo', 'own_pool']
  executable(
    example,
    'examples' / example + '.c',
    include_directories: public_include,
    dependencies: cuda_headers,
    link_args: ['-L' + simulator_folder, '-l:libcuda.so.1'],
    link_depends: sim_driver,
    override_options: unoptimized + ['debug=true'],
  )
endforeach
