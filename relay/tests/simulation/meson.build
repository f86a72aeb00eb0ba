# A simulation is storm-relay with some functions replaced. The first definition
# counts, and the simulation's own sources come first.
simulation_arguments = ['-Wl,--allow-multiple-definition']
foreach name : [
  'gcry_create_nonce', 'getrandom', 'pthread_create', 'pthread_join',
  'sem_post', 'sem_wait',
]
  simulation_arguments += '-Wl,--wrap=' + name
endforeach

daemon = static_library('daemon',
  objects: relay.extract_all_objects(recursive: false),
  build_by_default: false,
)

simulation = static_library('simulation',
  'branch.c',
  'faults.c',
  'file.c',
  'instance.c',
  'lun.c',
  'main.c',
  'network.c',
  'process.c',
  'storage.c',
  'thread.c',
  'world.c',
  include_directories: [public, private],
  dependencies: libraries,
  build_by_default: false,
)

executable('simulate-replicate',
  'guest.c',
  'model.c',
  'replicate/checks.c',
  'replicate/schedule.c',
  'replicate/set.c',
  'replicate/storm.c',
  include_directories: [public, private],
  dependencies: libraries,
  link_whole: [simulation] + relay_parts,
  link_with: daemon,
  link_args: simulation_arguments,
  build_by_default: get_option('tests'),
)

executable('simulate-cache',
  'guest.c',
  'model.c',
  'cache/disk.c',
  'cache/schedule.c',
  'cache/scene.c',
  include_directories: [public, private, shared],
  dependencies: libraries,
  link_whole: [simulation] + relay_parts,
  link_with: daemon,
  link_args: simulation_arguments + [
    '-Wl,--wrap=pread64', '-Wl,--wrap=preadv64v2', '-Wl,--wrap=pwrite64',
  ],
  build_by_default: get_option('tests'),
)

subdir('store')
