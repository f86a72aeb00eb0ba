# It takes the event loop and the text codec from the relay's library.
executable('storm-guard',
  'control.c',
  'leg.c',
  'link.c',
  'login.c',
  'main.c',
  'request.c',
  'stream.c',
  include_directories: [public, private],
  dependencies: jansson,
  link_with: engine,
  install: true,
)
