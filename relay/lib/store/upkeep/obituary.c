#include "obituary.h"

/* Words looked at, and blocks told of. */
#define WORK_PER_TURN 32768

/* Returns how many blocks those were. */
static uint64_t tell_rows(struct store *store, unsigned lane, uint64_t row,
                          unsigned count)
{
    unsigned slots = store->shape->parity ? store->shape->slots : 1;

    for (unsigned slot = lane; slot < lane + slots; slot++)
        pool_forsake(store->pool, slot, row, count);
    return count * slots;
}

static uint64_t tell_word(struct store *store, unsigned lane, uint64_t index,
                          uint64_t dead)
{
    uint64_t told = 0;

    while (dead) {
        uint64_t rest =
            dead & (dead + (dead & -dead)); /* Less the first run. */

        told +=
            tell_rows(store, lane, index * WORD_BITS + __builtin_ctzll(dead),
                      __builtin_popcountll(dead ^ rest));
        dead = rest;
    }
    return told;
}

void obituary_tell(struct store *store, const struct cells *seen)
{
    const struct space *space = &store->space;
    uint64_t end = howmany(space->frontier, WORD_BITS), work = 0;

    if (!pool_has_listener(store->pool))
        return;
    for (uint64_t index = 0; index < end && !store->is_closing; index++) {
        for (unsigned lane = 0; lane < lane_count(store->shape); lane++)
            work += 1 + tell_word(store, lane, index,
                                  space_dead_word(space, seen, lane, index));
        if (work >= WORK_PER_TURN) {
            work = 0;
            fiber_sleep(1);
        }
    }
}
