steward_sources = files(
  'check.c',
  'commands.c',
  'listing.c',
  'opened.c',
  'size.c',
  'status.c',
  'steward.c',
  'words.c',
)
