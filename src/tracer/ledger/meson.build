tracer_sources += files(
  'accounts.c',
  'blocks.c',
  'gpus.c',
  'history.c',
  'incidents.c',
  'objects.c',
  'segments.c',
)
