view_sources = files(
  'view.c',
)

subdir('journal')
view_sources += journal_sources
