tracer_sources += files(
  'heap.c',
  'identity.c',
  'memo.c',
  'notes.c',
  'probe.c',
  'settings.c',
  'spawn.c',
  'symbols.c',
  'table.c',
  'thread.c',
)
