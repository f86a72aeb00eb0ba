store_simulation = static_library('store-simulation',
  'audit.c',
  'caches.c',
  'crash.c',
  'harm.c',
  'history.c',
  'site.c',
  'tenant.c',
  'versions.c',
  'workload.c',
  include_directories: [public, private, shared, '..'],
  dependencies: libraries,
  build_by_default: false,
)

foreach name, source : {
  'crash-store': 'every_write.c',
  'simulate-store': 'outages.c',
}
  executable(name, source,
    include_directories: [public, private, shared, '..'],
    dependencies: libraries,
    link_whole: [simulation, store_simulation] + relay_parts,
    link_with: daemon,
    link_args: simulation_arguments + [
      '-Wl,--wrap=index_new', '-Wl,--wrap=store_format',
      '-Wl,--wrap=store_new', '-Wl,--wrap=claim_file',
    ],
    build_by_default: get_option('tests'),
  )
endforeach
