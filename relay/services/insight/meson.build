insight_sources = files(
  'births.c',
  'insight.c',
  'late.c',
  'policy.c',
  'revision.c',
  'split.c',
  'tally.c',
  'tap/ages.c',
  'tap/listener.c',
  'tap/recent.c',
  'tap/tapping.c',
  'viewing.c',
)
