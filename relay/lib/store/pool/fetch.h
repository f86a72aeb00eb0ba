/* Reads blocks as they are on the members, in as few commands as will do. */
#pragma once

#include "state.h"

struct cell {
    uint64_t row;
    unsigned slot;
    int err; /* A cell that has one at the start is skipped. */
    uint8_t *data;
    struct tag tag;
};

struct fetch {
    struct pool *pool;
    const struct storm_io *tie; /* May be NULL. */
    pool_done_fn *done;         /* Its err is 0: the cells have theirs. */
    void *context;
    bool is_cached; /* A cache below the member may answer. */

    unsigned open;
    struct cell **sorted, *only;
};

/* A cell on a member that cannot be read gets -ENOTCONN. Returns false, and
 * never calls done, if no cell is left. */
bool fetch_start(struct fetch *fetch, struct cell *cells, size_t count);
