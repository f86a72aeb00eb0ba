passive_sources = files(
  'correct.c',
  'ledger.c',
  'negotiation.c',
  'passage.c',
  'passive.c',
  'policy.c',
  'stream.c',
  'traffic.c',
)
