common_sources += files(
  'text.c',
  'text_buffers.c',
  'text_findings.c',
  'text_job.c',
  'text_memory.c',
  'text_style.c',
)

offline_sources += files(
  'diff.c',
  'github.c',
  'json.c',
  'junit.c',
)
