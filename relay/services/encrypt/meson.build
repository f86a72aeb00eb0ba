encrypt_sources = files(
  'backup.c',
  'create.c',
  'cryptsetup.c',
  'encrypt.c',
  'header.c',
  'keeper.c',
  'layout.c',
  'luks.c',
  'rewrite.c',
  'rotate.c',
  'slots.c',
  'xts.c',
)
