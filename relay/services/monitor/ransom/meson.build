ransom_sources = files(
  'awaited.c',
  'content.c',
  'detector.c',
  'evidence.c',
  'hold.c',
  'incident.c',
  'overwrite.c',
  'pairs.c',
  'ransom.c',
  'replace.c',
  'state.c',
  'suffix.c',
)
