/* What the pool says of itself and of its members. */
#pragma once

#include "state.h"

/* Runs the hooks, for what has changed. */
void health_advance(struct pool *pool);
