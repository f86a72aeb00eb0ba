target_sources = files(
  'accounts.c',
  'command.c',
  'login.c',
  'manage.c',
  'session.c',
  'target.c',
)
