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
if get_option('fuzz')
  add_project_arguments('-fsanitize=fuzzer-no-link', language: 'c')
endif

cc = meson.get_compiler('c')
blkid = dependency('blkid')
ext2fs = [dependency('ext2fs'), dependency('com_err')]
gcrypt = dependency('libgcrypt', method: 'pkg-config')
isal = dependency('libisal')
jansson = dependency('jansson', version: '>=2.11')
libraries = [
  blkid, ext2fs, gcrypt, isal, jansson, dependency('threads'),
  cc.find_library('dl'), cc.find_library('resolv'),
]

public = include_directories('include')
private = include_directories('src')
shared = include_directories('lib')

subdir('include')
subdir('examples')
subdir('lib/flow')
subdir('lib/naming')
subdir('lib/paths')
subdir('lib/shelf')
subdir('lib/steward')
subdir('lib/store')
subdir('lib/view')
subdir('services/cache')
subdir('services/dedup')
subdir('services/disperse')
subdir('services/encrypt')
subdir('services/insight')
subdir('services/monitor')
subdir('services/replicate')
subdir('src/core')
subdir('src/iscsi')
subdir('src/scsi')
subdir('src/initiator')
subdir('src/target')
subdir('src/passive')
subdir('src/daemon')

# Range locks and rate limits.
flow = static_library('flow', flow_sources)

# Legs with names.
naming = static_library('naming', naming_sources, include_directories: public)

# How a store reaches a cache above it.
shelf = static_library('shelf', shelf_sources, include_directories: public)

# Globs and file names, for the services that take paths.
paths = static_library('paths',
  paths_sources,
  include_directories: [public, shared],
)

# Of the relay, a service sees the public headers alone, as a plugin does.
encrypt = static_library('encrypt',
  encrypt_sources,
  include_directories: public,
  dependencies: [blkid, gcrypt, jansson],
)

insight = static_library('insight',
  insight_sources,
  include_directories: [public, shared],
  link_with: paths,
  dependencies: isal,
)

monitor = static_library('monitor',
  monitor_sources,
  ransom_sources,
  include_directories: [public, shared],
  link_with: paths,
  dependencies: [gcrypt, jansson],
)

replicate = static_library('replicate',
  replicate_sources,
  records_sources,
  partial_sources,
  include_directories: [public, shared],
  link_with: [flow, naming, paths],
  dependencies: isal,
)

# So do the libraries for services.
view = static_library('view',
  view_sources,
  include_directories: [public, shared],
  dependencies: [blkid, ext2fs, isal],
)

store = static_library('store',
  store_sources,
  pool_sources,
  include_directories: [public, shared],
  link_with: [flow, shelf],
  dependencies: isal,
)

steward = static_library('steward',
  steward_sources,
  include_directories: [public, shared],
  link_with: store,
)

cache = static_library('cache',
  cache_sources,
  include_directories: [public, shared],
  link_with: [shelf, store],
  dependencies: [gcrypt, isal],
)

dedup = static_library('dedup',
  dedup_sources,
  include_directories: [public, shared],
  link_with: steward,
)

disperse = static_library('disperse',
  disperse_sources,
  include_directories: [public, shared],
  link_with: [naming, steward, view],
)

engine = static_library('engine',
  core_sources,
  iscsi_sources,
  scsi_sources,
  initiator_sources,
  target_sources,
  passive_sources,
  include_directories: [public, private],
  dependencies: libraries,
)

relay_parts = [
  engine, view, cache, dedup, disperse, encrypt, insight, monitor, replicate,
]
relay = executable('storm-relay',
  daemon_sources,
  include_directories: [public, private],
  dependencies: libraries,
  link_whole: relay_parts,
  link_args: export_arguments,
  link_depends: exported_symbols,
  install: true,
)

subdir('guard')
subdir('tap')
# It needs an optimized build too, where it is built on demand.
subdir('tests/simulation')

if get_option('tests')
  subdir('tests')
endif
if get_option('fuzz')
  subdir('tests/fuzz')
endif
