/* Formatting a disk as LUKS2. */
#pragma once

#include "cryptsetup.h"

/* Blocks. Lays down a header, with a slot for each form of the passphrase. */
int luks_create(struct storm_disk *disk, struct passphrase passphrase,
                const char *sector_size, struct storm_error *error);
