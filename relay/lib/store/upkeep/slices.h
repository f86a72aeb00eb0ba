/* Long walks go in slices, between which checkpoints and sweeps get their turn.
 * A pace whose rate is 0 has no limit. */
#pragma once

#include "flow/pace.h"
#include "store/state.h"

/* The most blocks, or nodes, that any slice should deal with. */
uint64_t slice_limit(const struct store *store);
/* Likewise, for one that is to keep a pace. */
uint64_t slice_blocks(const struct store *store, const struct pace *pace);
/* Fiber. After a slice of so many blocks. It fails if the store is closing. */
int slice_rest(struct store *store, struct pace *pace, uint64_t blocks,
               struct storm_error *error);
