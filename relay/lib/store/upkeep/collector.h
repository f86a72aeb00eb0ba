/* Decides when to collect, compact and discard. */
#pragma once

#include "store/state.h"

/* For store_employ. */
void collector_run(void *store);
/* After an open, or a change of members: rows may be worth widening. */
void collector_reconsider(struct store *store);
/* Fiber. Collects, and compacts for as long as that gains room. */
int collector_reclaim(struct store *store, struct storm_error *error);
