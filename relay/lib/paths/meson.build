paths_sources = files(
  'pathglob.c',
  'text.c',
)
