foreach name : ['header', 'hurry', 'networks', 'portals', 'syntax', 'wire']
  program = executable(name, name + '.c',
    include_directories: [public, private, '../../services/encrypt'],
    dependencies: libraries,
    link_with: [engine, encrypt],
  )
  if name != 'portals' # A test in Python runs that one.
    test(name, program, timeout: 300)
  endif
endforeach
