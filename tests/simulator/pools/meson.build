sim_pool_settings = {
  'dependencies': [cuda_headers, sim_system],
  'link_with': sim_driver,
  'override_options': unoptimized,
}
shared_module('xla_cuda_plugin', 'xla.c', name_prefix: '', kwargs: sim_pool_settings)
shared_module('tensorflow_framework', 'tensorflow.cpp', kwargs: sim_pool_settings)
shared_module('custom_operation', 'opaque.c', kwargs: sim_pool_settings)
shared_module('rmm-26', 'rmm.cpp', kwargs: sim_pool_settings)
foreach name : ['onnxruntime', 'rmm']
  shared_module(name, 'opaque.c', kwargs: sim_pool_settings)
endforeach
