/* What the pool has to do with a cache: one above it, whose shelf it has, and
 * one below its disk, which hears only what the requests say. */
#pragma once

#include "state.h"

/* Once the shape is known. */
void caching_begin(struct pool *pool);
/* As pool_read, through the shelf, which there must be. */
void caching_read(struct pool *pool, struct pool_block *blocks, size_t count,
                  unsigned flags, const struct storm_io *tie,
                  pool_done_fn *done, void *context);
/* Before these are written. */
void caching_forget(struct pool *pool, const struct pool_block *blocks,
                    size_t count);

/* Whether blocks may go to a member in one command, which has one tag. */
static inline bool may_share_command(const struct pool *pool, struct tag one,
                                     struct tag other)
{
    return same_tag(one, other) || pool->members[0]->is_leg;
}
