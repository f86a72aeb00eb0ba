/* Waits for several things at once. Its maker counts as one of them, so done
 * cannot run before the maker has called join_end too. */
#pragma once

#include "../base.h"

struct join {
    unsigned pending;
    int err; /* The first. */
    void (*done)(struct join *join);
};

static inline void join_begin(struct join *join, void (*done)(struct join *))
{
    *join = (struct join){1, 0, done};
}

static inline void join_end(struct join *join, int err)
{
    join->err = join->err ?: err;
    if (!--join->pending)
        join->done(join);
}

static inline void join_io_is_back(void *join, struct storm_io *io, int err)
{
    storm_io_free(io);
    join_end(join, err);
}

/* Takes a new request, and frees it when it is back. tie may be NULL. */
static inline void join_submit(struct join *join, struct storm_disk *disk,
                               struct storm_io *io, const struct storm_io *tie)
{
    if (tie)
        storm_io_tie(io, tie);
    join->pending++;
    storm_io_submit(disk, io, join_io_is_back, join);
}
