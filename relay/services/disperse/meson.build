disperse_sources = files(
  'disperse.c',
  'leakage/files.c',
  'leakage/leakage.c',
  'leakage/odds.c',
  'life.c',
  'options.c',
  'status.c',
)
