flow_sources = files(
  'pace.c',
  'ranges.c',
)
