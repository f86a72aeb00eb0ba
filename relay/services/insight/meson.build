insight_sources = files(
  'births.c',
  'insight.c',
  'late.c',
  'revision.c',
  'rulebook.c',
  'split.c',
  'tally.c',
  'tap/ages.c',
  'tap/listener.c',
  'tap/sums.c',
  'tap/tapping.c',
  'viewing.c',
)
