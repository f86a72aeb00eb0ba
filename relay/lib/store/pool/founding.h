/* Making a pool, on a fiber. */
#pragma once

#include "state.h"

int found_pool(struct pool *pool, const struct pool_shape *wanted,
               bool is_forced, struct storm_error *error);
