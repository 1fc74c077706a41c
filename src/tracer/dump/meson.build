tracer_sources += files(
  'collect.c',
  'command.c',
  'examine.c',
  'holders.c',
  'names.c',
  'publish.c',
  'reserve.c',
  'schedule.c',
  'scribe.c',
  'service.c',
  'triggers.c',
  'viewer.c',
)
