/* Blocks that a commit has made wanted were written before it, when they were
 * not. They must be durable on the copies before the commit gets there. */
#pragma once

#include "state.h"

/* Fetches what is wanted of claimed, which it takes. If that is too much, or
 * with is_reindexed, the copies are demoted instead. The join gets an error
 * only if the original is gone: the copies then stay whole, unless the commit
 * is given to them. tie may be NULL. */
void arrears_settle(struct partial *partial, struct spans *claimed,
                    bool is_reindexed, const struct storm_io *tie,
                    struct join *join);
