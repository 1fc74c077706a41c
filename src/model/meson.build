common_sources += files(
  'roll.c',
  'schema.c',
  'snapshot.c',
  'writer.c',
)

offline_sources += files(
  'document.c',
  'readahead.c',
  'reader.c',
  'scan.c',
  'sharing.c',
)
