/* Writes the blocks of one checkpoint, many at a time. All of it needs a fiber.
 * Set store, and leave the rest zero. */
#pragma once

#include "space.h"

struct scribe {
    struct store *store;
    struct storm_error error; /* The first. Nothing is written after it. */

    struct hand hand;
    uint8_t *buffer;
    struct pool_block *blocks;
    size_t count;
    VECTOR(uint64_t) taken;
};

/* Gives a place to a copy of data, padded to a block. Null after an error. */
struct pointer scribe_put(struct scribe *scribe, const void *data,
                          size_t length, struct tag tag);
void scribe_fail(struct scribe *scribe, const struct storm_error *error);
/* Afterwards what was put can be read. */
void scribe_drain(struct scribe *scribe);
/* Unless a root may point to the blocks, their places are free again. */
void scribe_end(struct scribe *scribe, bool may_be_used);
