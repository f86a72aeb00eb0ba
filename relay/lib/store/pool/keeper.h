/* Decides what the next superblock says, and when one is durable. */
#pragma once

#include "state.h"

void keeper_advance(struct pool *pool);
/* Takes the table, and published_layout, to be what the members hold. */
void keeper_adopt(struct pool *pool);
/* Whether the newest superblock is durable. */
bool keeper_is_settled(const struct pool *pool);
/* Whether its rows have lost a shard, or are on a member that is to leave. */
bool layout_is_condemned(const struct pool *pool, unsigned id);
/* The widest that is whole and has only these members, or 0. */
unsigned layout_widest(const struct table *table, slot_set set);
