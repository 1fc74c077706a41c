cli_sources += files(
  'arguments.c',
  'check.c',
  'debuginfo.c',
  'diff.c',
  'dump.c',
  'inputs.c',
  'jobs.c',
  'launch.c',
  'main.c',
  'naming.c',
  'report.c',
  'run.c',
)
