/* Which member has which shard of a row. */
#pragma once

#include "state.h"

/* For a pool with parity. Lists the slots of the data, then of the parity, and
 * returns their code. */
const struct code *row_slots(struct pool *pool, slot_set members, uint64_t row,
                             uint8_t slots[POOL_MAX_WIDTH]);
