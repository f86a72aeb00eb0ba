naming_sources = files('naming.c')
