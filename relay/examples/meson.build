# Each sees the public header alone, and builds outside the tree as it is.
foreach name, needs : {'inject': [], 'rate-limit': [], 'stream-cipher': gcrypt}
  shared_module(name, name + '.c',
    name_prefix: '',
    include_directories: public,
    dependencies: needs,
  )
endforeach
