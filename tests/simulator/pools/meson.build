sim_pool_settings = {
  'dependencies': [cuda_headers, sim_system],
  'link_with': sim_driver,
  'override_options': unoptimized,
}
shared_module('xla_cuda_plugin', 'xla.c', name_prefix: '', kwargs: sim_pool_settings)
shared_module('tensorflow_framework', 'tensorflow.cpp', kwargs: sim_pool_settings)
shared_module('custom_operation', 'opaque.c', kwargs: sim_pool_settings)
foreach release, flags : {
  '26.06': ['-DSIM_RELEASE=2606'],
  '26.08': ['-DSIM_RELEASE=2608', '-DSIM_NAMESPACE=_RMM_26_8'],
  '26.10': ['-DSIM_RELEASE=2610', '-DSIM_NAMESPACE=_RMM_26_10'],
  'partial': ['-DSIM_RELEASE=2610', '-DSIM_NAMESPACE=_RMM_26_10', '-DSIM_LACKS_A_FUNCTION'],
  'unknown': ['-DSIM_RELEASE=9902', '-DSIM_NAMESPACE=_RMM_99_2'],
}
  shared_module(
    'rmm-' + release,
    'rmm.cpp',
    cpp_args: flags,
    include_directories: simulator_include,
    dependencies: sim_system,
    link_with: sim_runtime_static,
    link_args: '-Wl,-soname,librmm.so',
    override_options: unoptimized + ['cpp_std=c++17'],
  )
endforeach
foreach name : ['onnxruntime', 'rmm']
  shared_module(name, 'opaque.c', kwargs: sim_pool_settings)
endforeach
