records_sources = files(
  'landmarks.c',
  'record.c',
)
