/* What the pool cannot do by itself, since only the store knows what is live.
 *
 * Each need has a ticket. Work that began with an earlier one may have passed
 * over what it concerns, and so does not meet it. */
#include "keeper.h"

static uint64_t condemned_layouts(const struct pool *pool)
{
    uint64_t ids = 0;

    for (unsigned id = 1; id < POOL_LAYOUTS; id++)
        ids |= (uint64_t)layout_is_condemned(pool, id) << id;
    return ids;
}

/* Nothing can be emptied while new blocks still go there. */
static bool can_move(const struct pool *pool)
{
    return pool->term && !layout_is_condemned(pool, pool->durable.layout) &&
           !layout_is_condemned(pool, pool->published_layout) &&
           !(pool->durable.takers & pool->retiring);
}

struct pool_chores pool_chores(const struct pool *pool)
{
    struct pool_chores chores = {.ticket = pool->ticket};
    bool has_condemned = condemned_layouts(pool);

    /* A scrub gives the roots that close a gap, if the moves gave too few. */
    EACH_SLOT(slot, pool->term ? pool->live : 0) {
        const struct seat *seat = &pool->seats[slot];

        chores.wants_scrub |=
            (seat->doubt && !pool_is_blind(pool)) ||
            (seat_flags(seat) & ENTRY_RING_GAP && !has_condemned);
    }
    EACH_SLOT(slot, pool->retiring)
        chores.wants_moves |= !pool->seats[slot].is_emptied;
    chores.wants_moves =
        (chores.wants_moves || has_condemned) && can_move(pool);
    return chores;
}

bool pool_must_move(const struct pool *pool, uint64_t address)
{
    if (!pool->shape.parity)
        return address_slot(address) < POOL_MAX_MEMBERS &&
               pool->retiring & SLOT_BIT(address_slot(address));
    return address_layout(address) < POOL_LAYOUTS &&
           layout_is_condemned(pool, address_layout(address));
}

void pool_chores_done(struct pool *pool, const struct pool_chores *done)
{
    EACH_SLOT(slot,
              done->wants_scrub && !pool_is_blind(pool) ? pool->live : 0) {
        if (pool->seats[slot].doubt <= done->ticket)
            pool->seats[slot].doubt = 0;
    }
    if (done->wants_moves && done->ticket >= pool->moves_ticket &&
        can_move(pool)) {
        pool_keep_layouts(pool, ~condemned_layouts(pool));
        EACH_SLOT(slot, pool->retiring)
            pool->seats[slot].is_emptied = true;
    }
    pool_wake(pool);
}

void pool_keep_layouts(struct pool *pool, uint64_t used)
{
    for (unsigned id = 1; id < POOL_LAYOUTS && pool->term; id++) {
        if (used >> id & 1 || !pool->table.layouts[id].members ||
            id == pool->durable.layout || id == pool->published_layout)
            continue;
        pool->table.layouts[id] = (struct layout){0};
        pool->is_table_dirty = true;
        pool_wake(pool);
    }
}
