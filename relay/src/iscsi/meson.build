iscsi_sources = files(
  'chap.c',
  'params.c',
  'text.c',
  'url.c',
  'wire.c',
)
