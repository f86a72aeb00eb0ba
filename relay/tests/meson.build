# The tests in Python run against this build; see doc/source/testing.rst.

# The plugins are built against the header of the first release, which is never
# to be edited: what was compiled then must still load.
foreach name : ['exercise', 'minimal']
  shared_module(name, name + '.c',
    name_prefix: '',
    include_directories: 'first-interface',
  )
endforeach

foreach name : ['fast_clock', 'slow_storage']
  shared_module(name, name + '.c',
    name_prefix: '',
    override_options: ['b_sanitize=none'],
  )
endforeach

subdir('unit')
