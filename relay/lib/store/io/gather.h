/* Fetches blocks of a volume as they are at one moment, from the log, the tree
 * and the members. With the map in the cache that takes one pool_read. */
#pragma once

#include "store/state.h"

struct want {
    uint64_t block;
    /* With no buffer, it is only made sure that the tree can be read down to
     * the node at the level goal. With one, goal is 1. */
    void *buffer;
    unsigned goal;
    bool is_settled;
};

struct gather {
    struct want *wants;
    struct pool_block *reads; /* Room for as many. */
    size_t count;
    const struct storm_io *tie;
    struct tag tag;
    /* It may run inside gather_start. */
    void (*done)(struct gather *gather, int err);

    struct store *store;
    unsigned volume;
    struct tree tree;
    size_t next, read_count;
    struct seek seek;
};

void gather_start(struct gather *gather, struct store *store, unsigned volume,
                  bool reads_ahead);
/* If it waits for the map, it ends with ECANCELED, and this returns true. */
bool gather_cancel(struct gather *gather);
