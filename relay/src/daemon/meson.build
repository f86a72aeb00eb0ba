daemon_sources = files(
  'commands.c',
  'config.c',
  'control.c',
  'conversion.c',
  'identity.c',
  'legs.c',
  'main.c',
  'options.c',
  'relay.c',
  'rescan.c',
  'secrets.c',
  'status.c',
)
