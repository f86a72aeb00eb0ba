passive_sources = files(
  'correct.c',
  'negotiation.c',
  'passage.c',
  'passive.c',
  'policy.c',
  'stream.c',
  'traffic.c',
)
