/* With parity, a row is free only when all of it is dead. Compaction empties
 * the rows that hold least, and so also widens narrow ones. */
#pragma once

#include "collect.h"

/* Whether so many blocks, dead in rows that are not, are worth the work. */
bool compact_is_worthwhile(const struct store *store, uint64_t waste);
/* Fiber. Moves the blocks of as many rows as there is room for, if that is
 * worthwhile. Returns whether it did: then a collection should follow. */
bool compact_rows(struct store *store, const struct census *census);
