# Each sees the public header alone, and builds outside the tree as it is.
examples = {}
foreach name, needs : {
  'classes': [],
  'inject': [],
  'rate-limit': [],
  'stream-cipher': gcrypt,
  'usage': [],
}
  module = shared_module(name, name + '.c',
    name_prefix: '',
    include_directories: public,
    dependencies: needs,
  )
  examples += {name: module}
endforeach
