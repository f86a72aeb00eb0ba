journal_sources = files(
  'fast.c',
  'journal.c',
  'log.c',
  'super.c',
  'transaction.c',
)
