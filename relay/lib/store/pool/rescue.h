/* The slow way to read: whole rows, reconstruction, and waiting for members. */
#pragma once

#include "state.h"

/* Fiber. Reads the blocks whose err is -EAGAIN. The rest is as for pool_read.
 */
void rescue(struct pool *pool, struct pool_block *blocks, size_t count,
            unsigned flags, const struct storm_io *tie);
