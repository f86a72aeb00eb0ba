foreach name : ['header', 'hurry', 'lines', 'networks', 'portals', 'syntax', 'wire']
  program = executable(name, name + '.c',
    include_directories: [public, private, '../../services/encrypt'],
    dependencies: libraries,
    link_with: [engine, encrypt],
  )
  if name != 'portals' # A test in Python runs that one.
    test(name, program, timeout: 300)
  endif
endforeach

foreach name : ['journal', 'replay', 'survey']
  program = executable(name, name + '.c',
    include_directories: [public, private, shared],
    dependencies: libraries,
    link_with: [view, engine],
  )
  if name == 'journal' # Tests in Python run the others.
    test(name, program, timeout: 300)
  endif
endforeach

foreach name : ['content', 'globs', 'names', 'rules']
  test(name,
    executable(name, name + '.c',
      include_directories: [public, private, shared, '../../services/monitor'],
      dependencies: libraries,
      link_with: [monitor, engine],
    ),
    args: files('../rule-cases.json'),
    timeout: 300,
  )
endforeach

test('spans',
  executable('spans', 'spans.c', '../../services/replicate/partial/spans.c',
    include_directories: [public, private, '../../services/replicate'],
    dependencies: libraries,
    link_with: engine,
  ),
)

foreach name : ['grains', 'pace', 'ranges']
  test(name,
    executable(name, name + '.c',
      include_directories: [public, private, shared, '../../services/replicate'],
      dependencies: libraries,
      link_with: [replicate, flow, engine],
    ),
  )
endforeach

foreach name : ['labels', 'parity']
  test(name,
    executable(name, name + '.c',
      include_directories: [public, shared],
      dependencies: isal,
      link_with: store,
    ),
  )
endforeach

foreach name : ['store_caching', 'store_hazards', 'store_parts']
  test(name,
    executable(name, name + '.c',
      include_directories: [public, private, shared],
      dependencies: libraries,
      link_with: [store, engine],
    ),
    timeout: 300,
  )
endforeach

test('dedup_hints',
  executable('dedup_hints', 'dedup_hints.c',
    include_directories: [public, shared, '../../services/dedup'],
    dependencies: libraries,
    link_with: [dedup, engine],
  ),
)

test('dedup_refill',
  executable('dedup_refill', 'dedup_refill.c',
    include_directories: [public, private, shared, '../../services/dedup'],
    dependencies: libraries,
    link_with: [dedup, store, engine],
  ),
  timeout: 300,
)

test('insight_tables',
  executable('insight_tables', 'insight_tables.c',
    include_directories: [public, private, shared, '../../services/insight'],
    dependencies: libraries,
    link_with: [insight, engine],
  ),
  timeout: 300,
)

foreach name : ['cache_log', 'cache_policy']
  test(name,
    executable(name, name + '.c',
      include_directories: [public, shared, '../../services/cache'],
      dependencies: libraries,
      link_with: [cache, engine],
    ),
  )
endforeach

subdir('records')

subdir('tap')
