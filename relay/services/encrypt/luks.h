/* Creating and unlocking the LUKS header of a disk. Both calls block.
 *
 * cryptsetup takes every byte of a key file, but people type a passphrase
 * without the newline that their editor added. So when the two differ, a new
 * header gets a slot for each, and unlocking tries each.
 */
#pragma once

#include "cryptsetup.h"
#include "header.h"

int luks_format(struct storm_disk *disk, struct passphrase passphrase,
                const char *sector_size, struct storm_error *error);
int luks_unlock(struct storm_disk *disk, struct passphrase passphrase,
                struct luks_header *header, struct volume_key *key,
                struct storm_error *error);
