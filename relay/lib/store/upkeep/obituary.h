/* A cache cannot tell that a block is dead, and would keep old nodes and old
 * metadata in place of live data. So it is told, between a mark and its sweep.
 */
#pragma once

#include "store/state.h"

/* Fiber. seen is as for space_sweep. */
void obituary_tell(struct store *store, const struct cells *seen);
