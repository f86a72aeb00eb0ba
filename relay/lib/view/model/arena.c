#include "view/model/arena.h"

#define PAGE_BYTES (ARENA_PAGE_UNITS * ARENA_UNIT)

uint32_t arena_take(struct arena *arena, size_t size)
{
    uint32_t units = howmany(size, ARENA_UNIT);
    uint32_t id = arena->spare[units];

    if (id) {
        memcpy(&arena->spare[units], arena_at(arena, id), sizeof id);
        return id;
    }
    if (arena->top + units > arena->pages.count * ARENA_PAGE_UNITS) {
        arena->top = MAX(arena->pages.count * ARENA_PAGE_UNITS, 1);
        PUSH(arena->pages, storm_allocate(PAGE_BYTES));
    }
    arena->top += units;
    return arena->top - units;
}

void arena_give(struct arena *arena, uint32_t id, size_t size)
{
    uint32_t *spare = &arena->spare[howmany(size, ARENA_UNIT)];

    memcpy(arena_at(arena, id), spare, sizeof id);
    *spare = id;
}

size_t arena_memory(const struct arena *arena)
{
    return arena->pages.count * PAGE_BYTES;
}

void arena_clear(struct arena *arena)
{
    EACH(page, arena->pages)
        free(*page);
    free(arena->pages.at);
    *arena = (struct arena){0};
}
