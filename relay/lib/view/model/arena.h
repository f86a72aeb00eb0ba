/* Holds millions of small records, with no overhead for each. A record has an
 * id of 32 bits, which is never 0, and does not move.
 */
#pragma once

#include "view/vector.h"

#define ARENA_UNIT 8
#define ARENA_PAGE_UNITS 8192
#define ARENA_MAX_UNITS 40

struct arena {
    VECTOR(uint8_t *) pages;
    uint32_t top;                        /* The first id never given out. */
    uint32_t spare[ARENA_MAX_UNITS + 1]; /* Lists of free records, by size. */
};

uint32_t arena_take(struct arena *arena, size_t size);
void arena_give(struct arena *arena, uint32_t id, size_t size);
size_t arena_memory(const struct arena *arena);
void arena_clear(struct arena *arena);

static inline void *arena_at(const struct arena *arena, uint32_t id)
{
    return arena->pages.at[id / ARENA_PAGE_UNITS] +
           id % ARENA_PAGE_UNITS * ARENA_UNIT;
}
