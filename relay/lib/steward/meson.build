steward_sources = files(
  'check.c',
  'commands.c',
  'listing.c',
  'opened.c',
  'status.c',
  'steward.c',
  'words.c',
)
