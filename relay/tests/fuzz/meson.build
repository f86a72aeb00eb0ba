# relay/tests/test_fuzz.py builds and runs these.
rig = static_library('rig', 'rig.c', include_directories: [public, private])
link_arguments = ['-fsanitize=fuzzer']
foreach name : [
  'clock_gettime', 'gcry_create_nonce', 'timerfd_create', 'timerfd_settime',
]
  link_arguments += '-Wl,--wrap=' + name
endforeach

more_arguments = {
  'store': [
    '-Wl,--wrap=crc64_jones_norm', '-Wl,--wrap=crc64_jones_refl',
    '-Wl,--wrap=getrandom', '-Wl,--wrap=storm_leg_is_same',
    '-Wl,--wrap=storm_leg_state', '-Wl,--wrap=storm_leg_take',
  ],
  'view': [
    '-Wl,--wrap=pthread_create', '-Wl,--wrap=storm_disk_read',
    '-Wl,--wrap=storm_work',
  ],
}

more_objects = {'records': replicate.extract_objects(records_sources)}

foreach name : [
  'initiator', 'journal', 'layout', 'luks', 'passive', 'pdu', 'records',
  'store', 'target', 'view',
]
  executable(name, name + '.c',
    include_directories: [public, private, shared, '../../services/encrypt'],
    dependencies: libraries,
    link_whole: rig,
    link_with: [view, engine, encrypt] + (name == 'store' ? [dedup] : []),
    objects: more_objects.get(name, []),
    link_args: link_arguments + more_arguments.get(name, []),
  )
endforeach
