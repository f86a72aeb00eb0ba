foreach name : ['header', 'syntax', 'wire']
  test(name, executable(name, name + '.c',
    include_directories: [public, private, '../../services/encrypt'],
    dependencies: libraries,
    link_with: [engine, encrypt],
  ), timeout: 300)
endforeach
