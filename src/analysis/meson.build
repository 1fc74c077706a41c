common_sources += files(
  'baseline.c',
  'blame.c',
  'breakdown.c',
  'diff.c',
  'findings.c',
  'fixes.c',
  'gate.c',
  'garbage.c',
  'growth.c',
  'job.c',
  'leaks.c',
  'suppress.c',
)
