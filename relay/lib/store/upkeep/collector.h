/* Decides when to collect, compact and discard. */
#pragma once

#include "collect.h"

/* For store_employ. */
void collector_run(void *store);
/* After an open, or a change of members: rows may be worth widening. */
void collector_reconsider(struct store *store);
/* Fiber. Collects, and compacts for as long as that gains room. census, which
 * may be NULL, gets what the last mark found. */
int collector_reclaim(struct store *store, struct census *census,
                      struct storm_error *error);
