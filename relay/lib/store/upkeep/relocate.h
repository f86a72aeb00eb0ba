/* Relocation is the one way in which data moves: to compact, to repair, to
 * rebuild and to retire. The old places are freed by a later collection. */
#pragma once

#include "store/state.h"

/* The blocks that one relocation may plan to move. */
uint64_t relocate_budget(const struct store *store, enum room_for purpose);
/* Fiber. Writes anew each block in the victims that can be read, in a series of
 * checkpoints. It stops with ENOSPC if the room for its purpose runs out. */
int relocate(struct store *store, const struct cells *victims,
             enum room_for purpose, struct storm_error *error);
