# libtorch as in 2.16, and in a release whose Engine::execute is not known. Tests rename them.
foreach release, type : {'2.16': 'bool', 'unknown': 'int'}
  shared_module(
    'torch_cpu-' + release,
    '../torch/engine.cpp',
    '../torch/bindings.cpp',
    include_directories: simulator_include,
    cpp_args: '-DSIM_EXECUTE_TYPE=' + type,
    link_args: '-Wl,-soname,libtorch_cpu.so',
    link_with: [sim_c10, sim_c10_cuda, sim_runtime],
    kwargs: sim_torch_settings,
  )
endforeach
