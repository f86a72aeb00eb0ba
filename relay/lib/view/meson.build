view_sources = files(
  'view.c',
)

subdir('journal')
subdir('layout')
view_sources += journal_sources + layout_sources
