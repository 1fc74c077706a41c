common_sources += files(
  'baseline.c',
  'common/blame.c',
  'common/breakdown.c',
  'common/diff.c',
  'common/garbage.c',
  'common/growth.c',
  'findings/finding.c',
  'findings/growing.c',
  'gate.c',
  'job.c',
  'suppress.c',
  'tips.c',
)
