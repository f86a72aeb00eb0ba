/* Turns blocks into one write for each run of rows on each member. */
#include <assert.h>

#include "backlog.h"
#include "caching.h"
#include "lease.h"
#include "member.h"
#include "rows.h"

#define LONGEST_RUN MIB

struct writing {
    struct pool *pool;
    struct order *order;
    unsigned flags;
};

static uint64_t row_of(const struct pool_block *block)
{
    return address_row(block->pointer.address);
}

static unsigned slot_of(const struct pool_block *block)
{
    return address_slot(block->pointer.address);
}

static unsigned layout_of(const struct pool_block *block)
{
    return address_layout(block->pointer.address);
}

void pool_note_written(struct pool *pool, uint64_t end_row)
{
    pool->table.rows_written = MAX(pool->table.rows_written, end_row);
}

static uint8_t *add_run(const struct writing *writing, unsigned slot,
                        uint64_t row, uint64_t rows, struct tag tag)
{
    struct pool *pool = writing->pool;

    pool_note_written(pool, row + rows);
    return order_add(writing->order, slot, row_offset(&pool->shape, row),
                     rows * pool->shape.block_size, writing->flags, tag);
}

/* ---- With no parity ---- */

static int compare_by_slot(const void *a, const void *b)
{
    const struct pool_block *one = *(const struct pool_block *const *)a;
    const struct pool_block *other = *(const struct pool_block *const *)b;

    if (slot_of(one) != slot_of(other))
        return slot_of(one) < slot_of(other) ? -1 : 1;
    return (row_of(one) > row_of(other)) - (row_of(one) < row_of(other));
}

/* Like write_rows, it returns how many blocks it has taken. */
static size_t write_blocks(const struct writing *writing,
                           const struct pool_block **blocks, size_t most)
{
    size_t size = writing->pool->shape.block_size, count = 1;

    while (count < MIN(most, LONGEST_RUN / size) &&
           slot_of(blocks[count]) == slot_of(blocks[0]) &&
           row_of(blocks[count]) == row_of(blocks[0]) + count &&
           may_share_command(writing->pool, blocks[count]->tag, blocks[0]->tag))
        count++;

    uint8_t *run = add_run(writing, slot_of(*blocks), row_of(*blocks), count,
                           blocks[0]->tag);
    for (size_t i = 0; i < count; i++)
        memcpy(run + i * size, blocks[i]->data, size);
    return count;
}

/* ---- With parity ---- */

static int compare_by_row(const void *a, const void *b)
{
    uint64_t one = (*(const struct pool_block *const *)a)->pointer.address;
    uint64_t other = (*(const struct pool_block *const *)b)->pointer.address;

    return (one > other) - (one < other);
}

/* places has where each slot's shard goes. */
static size_t fill_row(struct pool *pool, const struct pool_block **blocks,
                       size_t most, uint8_t *const *places)
{
    size_t size = pool->shape.block_size, count = 0;
    uint8_t slots[POOL_MAX_WIDTH], *shards[POOL_MAX_WIDTH];
    const struct code *code =
        row_slots(pool, pool->table.layouts[layout_of(*blocks)].members,
                  row_of(*blocks), slots);
    slot_set given = 0;

    for (; count < most && row_of(blocks[count]) == row_of(*blocks); count++) {
        memcpy(places[slot_of(blocks[count])], blocks[count]->data, size);
        given |= SLOT_BIT(slot_of(blocks[count]));
    }
    for (unsigned i = 0; i < code->width; i++) {
        shards[i] = places[slots[i]];
        if (i < code->width - code->parity && !(given & SLOT_BIT(slots[i])))
            memset(shards[i], 0, size);
    }
    code_encode(code, shards, size);
    return count;
}

static size_t write_rows(const struct writing *writing,
                         const struct pool_block **blocks, size_t most)
{
    struct pool *pool = writing->pool;
    const struct layout *layout = &pool->table.layouts[layout_of(*blocks)];
    uint64_t first = row_of(*blocks);
    size_t size = pool->shape.block_size, count = 1;
    uint8_t *places[POOL_MAX_WIDTH];

    while (count < most && layout_of(blocks[count]) == layout_of(*blocks) &&
           row_of(blocks[count]) <= row_of(blocks[count - 1]) + 1 &&
           row_of(blocks[count]) < first + LONGEST_RUN / size)
        count++;

    /* A shard that is lost still counts towards the parity. */
    uint64_t rows = row_of(blocks[count - 1]) - first + 1;
    EACH_SLOT(slot, layout->members)
        places[slot] =
            layout->lost & SLOT_BIT(slot)
                ? storm_allocate(rows * size)
                : add_run(writing, slot, first, rows, (struct tag){0});
    for (size_t at = 0; at < count;) {
        at += fill_row(pool, blocks + at, count - at, places);
        EACH_SLOT(slot, layout->members)
            places[slot] += size;
    }
    EACH_SLOT(slot, layout->lost)
        free(places[slot] - rows * size);
    return count;
}

void pool_write(struct pool *pool, const struct pool_block *blocks,
                size_t count, unsigned flags, pool_done_fn *done, void *context)
{
    struct writing writing = {pool, order_new(pool, done, context), flags};
    const struct pool_block **sorted =
        storm_allocate((count + 1) * sizeof *sorted);
    bool has_parity = pool->shape.parity;

    for (size_t i = 0; i < count; i++) {
        assert(pool_has_address(pool, blocks[i].pointer.address));
        sorted[i] = &blocks[i];
    }
    caching_forget(pool, blocks, count);
    qsort(sorted, count, sizeof *sorted,
          has_parity ? compare_by_row : compare_by_slot);
    for (size_t at = 0; at < count;)
        at += (has_parity ? write_rows : write_blocks)(&writing, sorted + at,
                                                       count - at);
    free(sorted);
    order_start(writing.order);
}

/* ---- Discards ---- */

struct discarding {
    unsigned open;
    pool_done_fn *done;
    void *context;
    struct discard {
        struct command command;
        struct discarding *whole;
    } discards[];
};

static void discard_ended(void *context, int err)
{
    struct discarding *discarding = context;

    if (--discarding->open)
        return;
    discarding->done(discarding->context, 0);
    free(discarding);
}

static void discarded(struct command *command, int err)
{
    discard_ended(CONTAINER(command, struct discard, command)->whole, err);
}

void pool_discard(struct pool *pool, uint64_t row, uint64_t count,
                  pool_done_fn *done, void *context)
{
    slot_set slots = pool->term && lease_allows_writes(pool) ? pool->live : 0;
    struct discarding *discarding = storm_allocate(
        sizeof *discarding + slots_count(slots) * sizeof(struct discard));
    struct discard *discard = discarding->discards;

    *discarding = (struct discarding){1, done, context};
    EACH_SLOT(slot, slots) {
        struct member *member = pool->seats[slot].holder;

        if (!(member_geometry(member)->flags & STORM_CAN_DISCARD))
            continue;
        *discard = (struct discard){{.done = discarded}, discarding};
        discarding->open++;
        member_send(member, &discard++->command,
                    storm_io_new(STORM_DISCARD, row_offset(&pool->shape, row),
                                 count * pool->shape.block_size, NULL));
    }
    /* An empty order ends after this call, even if no member can discard. */
    order_start(order_new(pool, discard_ended, discarding));
}
