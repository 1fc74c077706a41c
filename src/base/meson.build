common_sources += files(
  'arena.c',
  'file.c',
  'json.c',
  'log.c',
  'map.c',
  'options.c',
  'out.c',
  'proc.c',
  'sort.c',
  'units.c',
  'utf8.c',
)
