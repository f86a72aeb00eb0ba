# The tests in Python run against this build; see doc/source/contributor/testing.rst.

# The first header and its plugins are never to be edited: what was compiled
# then must still load.
foreach name : ['exercise', 'minimal']
  shared_module(name, 'first-interface' / name + '.c',
    name_prefix: '',
    include_directories: 'first-interface',
  )
endforeach

shared_module('misbehave', 'misbehave.c',
  name_prefix: '',
  include_directories: public,
  override_options: ['b_sanitize=none', 'optimization=0'],
)

foreach name : ['lossy', 'overseer', 'volatile', 'witness']
  shared_module(name, name + '.c',
    name_prefix: '',
    include_directories: public,
  )
endforeach

foreach name : ['fast_clock', 'slow_storage']
  shared_module(name, name + '.c',
    name_prefix: '',
    override_options: ['b_sanitize=none'],
  )
endforeach

test('passing',
  executable('passing', 'passing.c',
    include_directories: [public, private],
    dependencies: libraries,
    link_whole: engine,
    link_args: export_arguments,
  ),
  args: [examples['stream-cipher'].full_path(), files('first-interface/minimal.c')],
  depends: examples['stream-cipher'],
)

subdir('unit')
