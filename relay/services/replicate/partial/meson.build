partial_sources = files(
  'arrears.c',
  'choice.c',
  'chunk.c',
  'copy.c',
  'kinship.c',
  'partial.c',
  'requests.c',
  'sentinels.c',
  'spans.c',
  'sweep.c',
  'verify.c',
)
