/* Collection: marks what a durable checkpoint points to, and frees the rest. */
#pragma once

#include "store/state.h"

/* What a mark found. Start with all zeroes. */
struct census {
    struct cells seen;   /* Blocks: a lane for each member, parity or not. */
    struct cells astray; /* Cells that the pool wants emptied. */
    bool would_narrow;   /* Their blocks would take more room than now. */
};

void census_clear(struct census *census);

/* Fiber. Takes a checkpoint first. census may be NULL. */
int collect_garbage(struct store *store, struct census *census,
                    struct storm_error *error);
/* Fiber. Discards the long runs that are free, so that thin members shrink. */
void collect_discard(struct store *store, bool only_while_idle);

/* The highest mark of warning that the used room has passed, or 0. */
unsigned collect_fullness(const struct store *store);
