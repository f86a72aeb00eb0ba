shelf_sources = files('shelf.c')
