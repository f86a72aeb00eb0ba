project('storm-relay', 'c',
  license: 'Apache-2.0',
  meson_version: '>=0.61',
  default_options: [
    'c_std=gnu11',
    'buildtype=debugoptimized',
    'warning_level=2',
    'b_pie=true',
  ],
)

# Callbacks share signatures, so few use all their parameters.
add_project_arguments(
  '-D_GNU_SOURCE', '-fvisibility=hidden', '-fstack-protector-strong',
  '-Wno-unused-parameter', '-Wshadow', '-Wstrict-prototypes',
  '-Wmissing-prototypes', '-Wvla',
  language: 'c',
)

cc = meson.get_compiler('c')
blkid = dependency('blkid')
gcrypt = dependency('libgcrypt', method: 'pkg-config')
jansson = dependency('jansson', version: '>=2.11')
libraries = [
  blkid, gcrypt, jansson, dependency('threads'),
  cc.find_library('dl'), cc.find_library('resolv'),
]

public = include_directories('include')
private = include_directories('src')

# A service sees the public header alone, exactly as a plugin does.
encrypt = static_library('encrypt',
  'services/encrypt/backup.c',
  'services/encrypt/create.c',
  'services/encrypt/cryptsetup.c',
  'services/encrypt/encrypt.c',
  'services/encrypt/header.c',
  'services/encrypt/keeper.c',
  'services/encrypt/layout.c',
  'services/encrypt/luks.c',
  'services/encrypt/rewrite.c',
  'services/encrypt/rotate.c',
  'services/encrypt/slots.c',
  'services/encrypt/xts.c',
  include_directories: public,
  dependencies: [blkid, gcrypt, jansson],
)

engine = static_library('engine',
  'src/core/background.c',
  'src/core/copy.c',
  'src/core/disk.c',
  'src/core/error.c',
  'src/core/event.c',
  'src/core/file.c',
  'src/core/format.c',
  'src/core/io.c',
  'src/core/loader.c',
  'src/core/loop.c',
  'src/core/report.c',
  'src/core/spec.c',
  'src/core/stack.c',
  'src/core/util.c',
  'src/iscsi/chap.c',
  'src/iscsi/params.c',
  'src/iscsi/text.c',
  'src/iscsi/url.c',
  'src/iscsi/wire.c',
  'src/scsi/block.c',
  'src/scsi/describe.c',
  'src/scsi/lun.c',
  'src/initiator/exchange.c',
  'src/initiator/initiator.c',
  'src/initiator/leg.c',
  'src/initiator/login.c',
  'src/initiator/probe.c',
  'src/initiator/transfer.c',
  'src/target/accounts.c',
  'src/target/command.c',
  'src/target/login.c',
  'src/target/manage.c',
  'src/target/session.c',
  'src/target/target.c',
  include_directories: [public, private],
  dependencies: libraries,
)

executable('storm-relay',
  'src/daemon/commands.c',
  'src/daemon/config.c',
  'src/daemon/control.c',
  'src/daemon/conversion.c',
  'src/daemon/main.c',
  'src/daemon/relay.c',
  'src/daemon/rescan.c',
  'src/daemon/secrets.c',
  include_directories: [public, private],
  dependencies: libraries,
  link_whole: [engine, encrypt],
  export_dynamic: true,
  install: true,
)

subdir('guard')

if get_option('tests')
  subdir('tests')
endif
