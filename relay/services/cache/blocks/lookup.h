/* Reads. Each block comes from memory, from the file, from a fetch that another
 * read has under way, or else from a fetch of the read's own. */
#pragma once

#include "blocks.h"

struct lookups {
    struct blocks *blocks;
    TAILQ_HEAD(, lookup) open, ready;
    struct storm_timer *soon, *watch;
    bool is_watching;
};

void lookups_init(struct lookups *lookups, struct blocks *blocks);
void lookups_free(struct lookups *lookups);

/* As shelf_read and shelf_fetched. Unless the blocks are by place, their keys
 * rise, and a prefetch is not given those that are at hand already. */
void lookup_start(struct lookups *lookups, struct shelf_read *read,
                  bool is_ahead);
void lookup_fetched(struct shelf_fetch *fetch);
