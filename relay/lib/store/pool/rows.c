#include "rows.h"

/* The parity moves on by one member after so many rows. If it did with each, a
 * long read would have to skip it, or read it for nothing. */
#define BAND_ROWS 32

static unsigned list_slots(slot_set set, uint8_t *slots)
{
    unsigned count = 0;

    EACH_SLOT(slot, set)
        slots[count++] = slot;
    return count;
}

static unsigned list_shards(slot_set members, uint64_t row, uint8_t *slots)
{
    uint8_t sorted[POOL_MAX_WIDTH];
    unsigned width = list_slots(members, sorted);
    unsigned first = row / BAND_ROWS % width;

    memcpy(slots, sorted + first, width - first);
    memcpy(slots + width - first, sorted, first);
    return width;
}

const struct code *row_slots(struct pool *pool, slot_set members, uint64_t row,
                             uint8_t slots[POOL_MAX_WIDTH])
{
    unsigned width = list_shards(members, row, slots);
    struct code **code = &pool->codes[width];

    if (!*code) {
        *code = storm_allocate(sizeof **code);
        code_init(*code, width, pool->shape.parity);
    }
    return *code;
}

/* ---- Chance ---- */

uint32_t pool_random(struct pool *pool, uint32_t limit)
{
    uint32_t number, uneven = -limit % limit;

    do {
        if (!pool->chance_left) {
            fill_at_random(pool->chance, sizeof pool->chance);
            pool->chance_left = sizeof pool->chance / sizeof *pool->chance;
        }
        number = pool->chance[--pool->chance_left];
    } while (number < uneven);
    return number % limit;
}

static unsigned shuffle(struct pool *pool, uint8_t *slots, unsigned count)
{
    for (unsigned left = count; left > 1; left--) {
        unsigned chosen = pool_random(pool, left);
        uint8_t slot = slots[chosen];

        slots[chosen] = slots[left - 1];
        slots[left - 1] = slot;
    }
    return count;
}

/* ---- Layouts ---- */

static slot_set members_of(const struct pool *pool, unsigned layout)
{
    if (!pool->shape.parity)
        return layout == 1 ? pool->durable.takers : 0;
    return layout < POOL_LAYOUTS ? pool->table.layouts[layout].members : 0;
}

unsigned pool_layout(const struct pool *pool)
{
    return pool->durable.layout;
}

unsigned pool_width(const struct pool *pool, unsigned layout)
{
    slot_set members = members_of(pool, layout);

    return members ? slots_count(members) - pool->shape.parity : 0;
}

unsigned pool_deal(struct pool *pool, unsigned layout, uint64_t row,
                   uint8_t slots[POOL_MAX_MEMBERS])
{
    slot_set members = members_of(pool, layout);

    if (pool->shape.parity && members)
        list_shards(members, row, slots);
    else
        list_slots(members, slots);
    return shuffle(pool, slots, pool_width(pool, layout));
}

unsigned pool_deal_rings(struct pool *pool, uint8_t slots[POOL_MAX_MEMBERS])
{
    slot_set set = pool->live & pool->table.members & pool->durable.members;

    if (slots_count(set & ~pool->retiring) > pool->shape.parity)
        set &= ~pool->retiring;
    return shuffle(pool, slots, list_slots(set, slots));
}

bool pool_has_address(const struct pool *pool, uint64_t address)
{
    unsigned layout = address_layout(address), slot = address_slot(address);
    uint8_t slots[POOL_MAX_WIDTH];

    if (address_row(address) >= pool->shape.rows || slot >= POOL_MAX_MEMBERS)
        return false;
    if (!pool->shape.parity)
        return layout == 1 && pool->table.members & SLOT_BIT(slot);
    if (!members_of(pool, layout))
        return false;

    unsigned width =
        list_shards(members_of(pool, layout), address_row(address), slots);
    return memchr(slots, slot, width - pool->shape.parity);
}
