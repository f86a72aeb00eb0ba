tap_includes = [include_directories('.'), public, shared]

# All but the hypervisor, which is machine.h.
tap_logic = static_library('tap',
  'aio.c',
  'cached.c',
  'calls.c',
  'files.c',
  'followed.c',
  'guest/btf.c',
  'guest/code.c',
  'guest/kernel.c',
  'guest/memory.c',
  'guest/pages.c',
  'guest/vfs.c',
  'memo.c',
  'names.c',
  'options.c',
  'outbox.c',
  'processes.c',
  'reads.c',
  'request.c',
  'tap.c',
  'transfers.c',
  'uring.c',
  'writes.c',
  include_directories: tap_includes,
  dependencies: isal,
)

shared_module('storm-tap', 'qemu/plugin.c', 'qemu/search.c',
  name_prefix: '',
  include_directories: tap_includes,
  link_with: tap_logic,
  dependencies: dependency('threads'),
  install: true,
  install_dir: 'lib/storm',
)

iio = shared_library('storm-iio', 'iio/iio.c', install: true)
install_data('iio/iio.h', install_dir: 'include/storm')
