target_sources = files(
  'accounts.c',
  'collect.c',
  'command.c',
  'converse.c',
  'login.c',
  'manage.c',
  'presence.c',
  'reply.c',
  'session.c',
  'target.c',
)
