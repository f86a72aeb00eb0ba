/* Sets of slots. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef unsigned __int128 slot_set;

#define NO_SLOT 128
#define SLOT_BIT(slot) ((slot_set)1 << (slot))

static inline unsigned slots_count(slot_set set)
{
    return __builtin_popcountll(set) + __builtin_popcountll(set >> 64);
}

/* The lowest from `from` on, or NO_SLOT. */
static inline unsigned slots_next(slot_set set, unsigned from)
{
    set = from < NO_SLOT ? set >> from << from : 0;
    if ((uint64_t)set)
        return __builtin_ctzll(set);
    return set ? 64 + __builtin_ctzll(set >> 64) : NO_SLOT;
}

/* The set is looked at anew for each step. */
#define EACH_SLOT(slot, set)                                                   \
    for (unsigned slot = slots_next(set, 0); slot != NO_SLOT;                  \
         slot = slots_next(set, slot + 1))
