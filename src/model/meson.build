common_sources += files(
  'schema.c',
  'snapshot.c',
  'writer.c',
)

offline_sources += files(
  'document.c',
  'readahead.c',
  'reader.c',
)
