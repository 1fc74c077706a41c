shared_module('memory', '../../pools/cupy.c', name_prefix: '', dependencies: cuda_headers,
  link_with: sim_driver, override_options: unoptimized)
