/* The quick way to read: each block from its own member. What that does not
 * give is left to rescue.c. */
#include "caching.h"
#include "fetch.h"
#include "rescue.h"

struct reading {
    struct fetch fetch;
    struct pool_block *blocks;
    size_t count;
    unsigned flags;
    pool_done_fn *done;
    void *context;
    struct cell cells[];
};

static void finish(struct reading *reading)
{
    int err = 0;

    for (size_t i = 0; i < reading->count && !err; i++)
        err = reading->blocks[i].err;
    reading->done(reading->context, err);
    free(reading);
}

static void read_slowly(void *context)
{
    struct reading *reading = context;

    rescue(reading->fetch.pool, reading->blocks, reading->count, reading->flags,
           reading->fetch.tie);
    finish(reading);
}

static void fetched(void *context, int err)
{
    struct reading *reading = context;
    size_t size = reading->fetch.pool->shape.block_size;
    bool needs_rescue = false;

    for (size_t i = 0; i < reading->count; i++) {
        struct pool_block *block = &reading->blocks[i];

        if (!reading->cells[i].err &&
            pool_checksum(block->data, size) == block->pointer.checksum)
            block->err = 0;
        needs_rescue |= block->err == -EAGAIN;
    }
    if (needs_rescue)
        fiber_start(read_slowly, reading);
    else
        finish(reading);
}

static int why_not_direct(const struct pool *pool, uint64_t address,
                          unsigned flags)
{
    if (!pool_has_address(pool, address))
        return -EBADMSG;
    if (!pool->shape.parity)
        return 0;
    return flags & POOL_WHOLE_ROWS ||
                   pool->table.layouts[address_layout(address)].lost &
                       SLOT_BIT(address_slot(address))
               ? -EAGAIN
               : 0;
}

void pool_read(struct pool *pool, struct pool_block *blocks, size_t count,
               unsigned flags, const struct storm_io *tie, pool_done_fn *done,
               void *context)
{
    if (flags & POOL_CACHED && pool->config.shelf) {
        caching_read(pool, blocks, count, flags, tie, done, context);
        return;
    }

    struct reading *reading =
        storm_allocate(sizeof *reading + count * sizeof(struct cell));

    *reading = (struct reading){
        .fetch = {.pool = pool,
                  .tie = tie,
                  .done = fetched,
                  .context = reading,
                  .is_cached = flags & POOL_CACHED},
        .blocks = blocks,
        .count = count,
        .flags = flags,
        .done = done,
        .context = context,
    };
    for (size_t i = 0; i < count; i++) {
        uint64_t address = blocks[i].pointer.address;
        int err = why_not_direct(pool, address, flags);

        reading->cells[i] =
            (struct cell){address_row(address), address_slot(address), err,
                          blocks[i].data, blocks[i].tag};
        blocks[i].err = err ?: -EAGAIN;
        blocks[i].is_damaged = false;
    }
    if (!fetch_start(&reading->fetch, reading->cells, count))
        fiber_start(read_slowly, reading);
}
