/* A disk's LUKS header, copied into memory. Every call blocks. */
#pragma once

#include "cryptsetup.h"
#include "header.h"

#define MIN_DATA_SIZE (1u << 20)
#define LUKS_DIGEST_SIZE (2 * 32 + 1)

struct luks {
    struct storm_disk *disk;
    struct luks_header header;
    struct image image; /* Has no bad copy, even if the disk has. */
    uint64_t loaded;    /* How much of it came from the disk. */
};

/* Writes nothing to the disk. If it succeeds, call luks_close. */
int luks_load(struct luks *luks, struct storm_disk *disk,
              struct storm_error *error);
void luks_close(struct luks *luks);
/* Brings luks->header up to date after cryptsetup has changed the image. */
int luks_reparse(struct luks *luks, struct storm_error *error);
/* Opens a new image that has this slot alone. It is the only way to the volume
 * key through one slot, since luksDump ignores --key-slot. */
int luks_isolate(const struct luks *luks, unsigned slot, struct image *alone,
                 struct storm_error *error);

/* Writes part of the image to the disk, and flushes. */
int luks_store(const struct luks *luks, struct extent extent,
               struct storm_error *error);
/* The SHA-256 of the extents in use, in hex. */
void luks_digest(const struct luks *luks, char digest[LUKS_DIGEST_SIZE]);
