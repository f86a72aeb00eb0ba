store_sources = files(
  'fiber.c',
)
