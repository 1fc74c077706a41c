tracer_sources += files(
  'exports.c',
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
