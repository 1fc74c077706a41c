tracer_sources += files(
  'adapter.c',
  'cupy.c',
  'custom.c',
  'jax.c',
  'numba.c',
  'pjrt.c',
  'tensorflow.c',
  'torch.c',
)
