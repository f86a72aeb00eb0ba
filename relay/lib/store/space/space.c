#include "space.h"

#define RESERVE_SHARE 32
#define LEAST_RESERVE 64
#define RUNS_AT_ONCE 1024

/* ---- Between runs ---- */

void space_summarize(struct space *space, struct space_summary *summary)
{
    summary->frontier = space->frontier;
    summary->used = space_used(space);
    summary->word_count = 0;
    for (unsigned i = 0; i < space->open_count; i++) {
        unsigned lane = space->open_lanes[i];
        const struct bits *used = &space->used.lanes[lane];
        uint64_t row = space->cursors[lane].any;

        for (unsigned n = 0; n < SUMMARY_WORDS / space->open_count; n++) {
            row = bits_find(used, row, space->frontier, false);
            if (row == space->frontier)
                break;

            uint64_t index = row / WORD_BITS;
            summary->words[summary->word_count++] =
                (struct free_word){lane, index, ~bits_word(used, index)};
            row = (index + 1) * WORD_BITS;
        }
    }
}

void space_restore(struct space *space, const struct space_summary *summary)
{
    space->frontier = summary->frontier;
    for (unsigned lane = 0; lane < lane_count(space->shape); lane++)
        bits_fill(&space->used.lanes[lane], 0, space->frontier, true);
    for (unsigned i = 0; i < summary->word_count; i++) {
        const struct free_word *word = &summary->words[i];
        struct bits *used = &space->used.lanes[word->lane];

        bits_put_word(used, word->index,
                      bits_word(used, word->index) & ~word->bits);
    }
    space->unknown =
        excess(cells_count(&space->used, space->shape), summary->used);
    bits_fill(&space->soiled, 0, howmany(space->frontier, space->discard_rows),
              true);
    space_refresh(space);
}

void space_refresh(struct space *space)
{
    space->deck.count = 0;
    if (space->shape->parity)
        space->open_count = 1;
    else
        space->open_count = pool_deal(space->pool, pool_layout(space->pool), 0,
                                      space->open_lanes);
}

size_t space_memory(const struct space *space)
{
    return cells_memory(&space->used) + cells_memory(&space->suspects) +
           cells_memory(&space->writing) + cells_memory(&space->kept) +
           bits_memory(&space->soiled);
}

void space_clear(struct space *space)
{
    cells_clear(&space->used);
    cells_clear(&space->suspects);
    cells_clear(&space->writing);
    cells_clear(&space->kept);
    bits_clear(&space->soiled);
}

/* ---- Counting ---- */

uint64_t space_total(const struct space *space)
{
    return space->open_count * space->shape->rows;
}

uint64_t space_used(const struct space *space)
{
    return excess(cells_count(&space->used, space->shape), space->unknown);
}

uint64_t space_free(const struct space *space)
{
    uint64_t used = 0;

    for (unsigned i = 0; i < space->open_count; i++)
        used += space->used.lanes[space->open_lanes[i]].count;
    return excess(space_total(space), used);
}

uint64_t space_reserve(const struct space *space)
{
    if (space->wanted_reserve)
        return space->wanted_reserve;
    return MAX(space_total(space) / RESERVE_SHARE, LEAST_RESERVE);
}

unsigned space_width(const struct space *space)
{
    if (!space->shape->parity)
        return 1;
    return MAX(pool_width(space->pool, pool_layout(space->pool)), 1);
}

unsigned space_full_width(const struct space *space)
{
    const struct pool_shape *shape = space->shape;

    return shape->parity ? MAX(excess(shape->members, shape->parity), 1) : 1;
}

unsigned space_least_width(const struct space *space)
{
    return MAX(excess(space_full_width(space), space->shape->parity), 1);
}

unsigned space_row_blocks(const struct space *space)
{
    return MAX(space->open_count, 1) * space_width(space);
}

/* ---- Placing ---- */

void space_expect(struct space *space, uint64_t blocks)
{
    space->bulk_rows = MIN(howmany(blocks, space_row_blocks(space)), WORD_BITS);
    for (unsigned i = 0; i < space->open_count; i++) {
        unsigned lane = space->open_lanes[i];
        uint64_t *bulk = &space->cursors[lane].bulk;

        *bulk =
            bits_find_gap(&space->used.lanes[lane], *bulk, space->bulk_rows);
    }
}

/* The lowest free row keeps thin members thin. Bulk passes over small gaps, to
 * take few commands, until those add up to the slack and half of what is used.
 */
static uint64_t find_row(struct space *space, unsigned lane, bool is_bulk)
{
    const struct bits *used = &space->used.lanes[lane];
    uint64_t *any = &space->cursors[lane].any;
    uint64_t *bulk = &space->cursors[lane].bulk;

    if (is_bulk) {
        if (bits_has(used, *bulk))
            *bulk = bits_find_gap(used, *bulk, space->bulk_rows);
        if (*bulk < space->shape->rows &&
            (*bulk < space->frontier ||
             *bulk <=
                 used->count * 3 / 2 + space->slack / space_row_blocks(space)))
            return (*bulk)++;
    }
    return *any = bits_find(used, *any, space->shape->rows, false);
}

static uint64_t place_in_row(struct space *space, struct hand *hand,
                             bool is_bulk)
{
    if (!hand->count) {
        hand->row = find_row(space, 0, is_bulk);
        if (hand->row == space->shape->rows)
            return 0;
        hand->layout = pool_layout(space->pool);
        hand->count =
            pool_deal(space->pool, hand->layout, hand->row, hand->slots);
        if (!hand->count)
            return 0;
    }
    return address_of(hand->layout, hand->row, hand->slots[--hand->count]);
}

static uint64_t place_alone(struct space *space, bool is_bulk)
{
    struct hand *deck = &space->deck;

    for (;;) {
        if (!deck->count) {
            if (!space_free(space))
                return 0;
            deck->layout = pool_layout(space->pool);
            deck->count = pool_deal(space->pool, deck->layout, 0, deck->slots);
            /* The deal is the last word on which members are open. */
            memcpy(space->open_lanes, deck->slots, deck->count);
            space->open_count = deck->count;
            continue;
        }

        unsigned slot = deck->slots[--deck->count];
        uint64_t row = find_row(space, slot, is_bulk);
        if (row < space->shape->rows)
            return address_of(deck->layout, row, slot);
    }
}

uint64_t space_place(struct space *space, struct hand *hand, bool is_bulk)
{
    uint64_t address = space->shape->parity ? place_in_row(space, hand, is_bulk)
                                            : place_alone(space, is_bulk);

    if (!address)
        return 0;
    space_keep(space, address);
    if (space->tracks_writes)
        cells_put(&space->writing, space->shape, address, true);
    return address;
}

void space_written(struct space *space, uint64_t address)
{
    if (space->tracks_writes)
        cells_put(&space->writing, space->shape, address, false);
}

void space_give_back(struct space *space, uint64_t address)
{
    uint64_t *any = &space->cursors[lane_of(space->shape, address)].any;

    cells_put(&space->used, space->shape, address, false);
    cells_put(&space->suspects, space->shape, address, false);
    *any = MIN(*any, address_row(address));
}

void space_keep(struct space *space, uint64_t address)
{
    uint64_t row = address_row(address);

    cells_put(&space->used, space->shape, address, true);
    bits_put(&space->soiled, row / space->discard_rows, true);
    space->frontier = MAX(space->frontier, row + 1);
    if (space->is_marking) {
        cells_put(&space->kept, space->shape, address, true);
        space->kept_layouts |= UINT64_C(1) << address_layout(address);
    }
}

/* ---- Freeing ---- */

static uint64_t live_word(const struct space *space, const struct cells *seen,
                          unsigned lane, uint64_t index)
{
    uint64_t word = bits_word(&space->kept.lanes[lane], index);

    if (!space->shape->parity)
        return word | bits_word(&seen->lanes[lane], index);
    for (unsigned slot = 0; slot < space->shape->slots; slot++)
        word |= bits_word(&seen->lanes[slot], index);
    return word;
}

uint64_t space_dead_word(const struct space *space, const struct cells *seen,
                         unsigned lane, uint64_t index)
{
    return bits_word(&space->used.lanes[lane], index) &
           ~live_word(space, seen, lane, index);
}

void space_sweep(struct space *space, const struct cells *seen,
                 uint64_t first_word, uint64_t end_word)
{
    for (unsigned lane = 0; lane < lane_count(space->shape); lane++) {
        struct bits *used = &space->used.lanes[lane];
        struct bits *suspects = &space->suspects.lanes[lane];
        uint64_t *any = &space->cursors[lane].any;
        uint64_t *bulk = &space->cursors[lane].bulk;

        for (uint64_t i = first_word; i < end_word; i++) {
            uint64_t live = live_word(space, seen, lane, i);

            bits_put_word(used, i, bits_word(used, i) & live);
            bits_put_word(suspects, i, bits_word(suspects, i) & live);
        }
        *any = MIN(*any, first_word * WORD_BITS);
        *bulk = MIN(*bulk, first_word * WORD_BITS);
    }
}

static bool is_worth_discarding(const struct space *space, uint64_t row)
{
    uint64_t end = row + space->discard_rows;

    if (end > space->shape->rows ||
        !bits_has(&space->soiled, row / space->discard_rows))
        return false;
    for (unsigned lane = 0; lane < lane_count(space->shape); lane++)
        if (bits_find(&space->used.lanes[lane], row, end, true) < end)
            return false;
    return true;
}

static void fill_rows(struct space *space, uint64_t row, uint64_t count,
                      bool value)
{
    for (unsigned lane = 0; lane < lane_count(space->shape); lane++) {
        bits_fill(&space->used.lanes[lane], row, row + count, value);
        bits_fill(&space->writing.lanes[lane], row, row + count, value);
        space->cursors[lane].any = MIN(space->cursors[lane].any, row);
    }
}

uint64_t space_take_soiled(struct space *space, uint64_t *row)
{
    uint64_t run = space->discard_rows, limit = *row + RUNS_AT_ONCE * run;
    uint64_t count = 0;

    while (*row < limit && !is_worth_discarding(space, *row))
        *row += run;
    while (*row + count < limit && is_worth_discarding(space, *row + count))
        count += run;
    fill_rows(space, *row, count, true);
    space->unknown += count * lane_count(space->shape);
    return count;
}

void space_return_clean(struct space *space, uint64_t row, uint64_t count)
{
    fill_rows(space, row, count, false);
    space->unknown = excess(space->unknown, count * lane_count(space->shape));
    bits_fill(&space->soiled, row / space->discard_rows,
              (row + count) / space->discard_rows, false);
}
