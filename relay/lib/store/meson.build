store_sources = files(
  'fiber.c',
)
subdir('pool')
