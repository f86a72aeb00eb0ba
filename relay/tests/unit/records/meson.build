# world.c stands in for the relay, so only the records are linked.
records_headers = include_directories('../../../services/replicate/records')
records_world = static_library('records-world', 'world.c',
  include_directories: [public, records_headers],
  dependencies: isal,
)

foreach name, arguments : {
  'record': [], 'register': files('format-1.hex'), 'schedules': [],
}
  test('records-' + name,
    executable(name, name + '.c',
      objects: replicate.extract_objects(records_sources),
      include_directories: [public, records_headers],
      dependencies: isal,
      link_with: records_world,
      link_args: '-Wl,--wrap=getrandom',
    ),
    args: arguments,
    timeout: 300,
  )
endforeach
