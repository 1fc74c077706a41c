tracer_sources += files(
  'accounts.c',
  'blocks.c',
  'clock.c',
  'gpus.c',
  'history.c',
  'incidents.c',
  'journal.c',
  'objects.c',
  'segments.c',
  'stamps.c',
)
