monitor_sources = files(
  'alerts.c',
  'changes.c',
  'event.c',
  'loader.c',
  'merges.c',
  'monitor.c',
  'outlet.c',
  'progress.c',
  'rulefile.c',
  'rules.c',
  'verdicts.c',
  'watcher.c',
  'words.c',
)
subdir('ransom')
