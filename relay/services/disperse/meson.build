disperse_sources = files(
  'disperse.c',
  'life.c',
  'options.c',
  'status.c',
)
