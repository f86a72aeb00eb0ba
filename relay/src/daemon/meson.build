daemon_sources = files(
  'commands.c',
  'config.c',
  'control.c',
  'conversion.c',
  'main.c',
  'relay.c',
  'rescan.c',
  'secrets.c',
)
