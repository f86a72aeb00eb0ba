/* The blocks that are on their way to new places, by content, so that an equal
 * one can share the place. */
#pragma once

#include "store/base.h"
#include "store/store.h"

struct twin {
    const struct store_piece *piece;
    LIST_ENTRY(twin) link;
};

/* One that is all zeroes is empty. Free the buckets. */
struct twins {
    LIST_HEAD(twin_bucket, twin) * buckets;
};

/* The address of a block with the same bytes, or 0. */
uint64_t twins_find(const struct twins *twins, const struct store_piece *piece,
                    uint32_t block_size);
/* The twin, its piece and the data are lent until twins_remove. */
void twins_add(struct twins *twins, struct twin *twin);
void twins_remove(struct twin *twin);
