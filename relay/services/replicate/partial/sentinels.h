/* A few bytes of the original whose value is known: the start of the volume,
 * the UUID of each file system, and the last write that is durable.
 *
 * If one has changed with no write, the original was blanked, reverted or
 * swapped, and is lost. They are checked every second; after each read whose
 * bytes are to go to a copy; and before a write that would alter a UUID.
 */
#pragma once

#include "state.h"

struct sentinels *sentinels_new(struct partial *partial);
void sentinels_free(struct sentinels *sentinels);
/* Takes up the first posts, and starts the regular checks. */
void sentinels_start(struct sentinels *sentinels);

/* Gives the join ESTALE if the original is lost, or the error of a read. */
void sentinels_check(struct sentinels *sentinels, const struct storm_io *tie,
                     struct join *join);

/* Whether a write would do away with a file system or a partition table. */
bool sentinels_object(const struct sentinels *sentinels,
                      const struct storm_io *write);
/* A write or flush of the guest goes to the original, and is back. */
void sentinels_sending(struct sentinels *sentinels, const struct storm_io *io);
void sentinels_landed(struct sentinels *sentinels, const struct storm_io *io,
                      int err);
