tap_rig = static_library('tap-rig', 'guest.c', 'rig.c',
  include_directories: tap_includes,
)

foreach name : ['chunks', 'scope', 'trouble']
  test('tap-' + name,
    executable(name, name + '.c',
      include_directories: tap_includes,
      dependencies: isal,
      link_whole: tap_rig,
      link_with: tap_logic,
    ),
    timeout: 300,
  )
endforeach

test('iio',
  executable('iio', 'iio.c', include_directories: tap_includes, link_with: iio),
)
