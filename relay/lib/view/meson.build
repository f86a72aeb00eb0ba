view_sources = files(
  'view.c',
)
