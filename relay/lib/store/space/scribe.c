#include "scribe.h"

#include "store/state.h"

void scribe_fail(struct scribe *scribe, const struct storm_error *error)
{
    if (!scribe->error.code)
        scribe->error = *error;
}

void scribe_drain(struct scribe *scribe)
{
    struct store *store = scribe->store;
    struct errands errands = {0};

    if (scribe->count && !scribe->error.code)
        pool_write(store->pool, scribe->blocks, scribe->count, 0, errand_done,
                   errand_begin(&errands));

    int err = errands_wait(&errands);
    if (err < 0)
        store_fail(store, err, "write a checkpoint", &scribe->error);
    if (!scribe->error.code)
        pool_offer(store->pool, scribe->blocks, scribe->count);
    scribe->count = 0;
    scribe->hand.count = 0;
}

struct pointer scribe_put(struct scribe *scribe, const void *data,
                          size_t length, struct tag tag)
{
    struct store *store = scribe->store;
    uint32_t block_size = store->shape->block_size;
    uint64_t batch = store->config.limits.batch_blocks;

    if (scribe->count >= batch && !scribe->hand.count)
        scribe_drain(scribe);
    if (scribe->error.code)
        return (struct pointer){0};

    uint64_t address = space_place(&store->space, &scribe->hand, false);
    if (!address) {
        storm_fail(&scribe->error, ENOSPC,
                   "the store has no room for a checkpoint");
        return (struct pointer){0};
    }
    PUSH(scribe->taken, address);

    if (!scribe->buffer) {
        size_t most = batch + (store->shape->parity ? POOL_MAX_WIDTH : 0);

        scribe->buffer = storm_allocate(most * block_size);
        scribe->blocks = storm_allocate(most * sizeof *scribe->blocks);
    }

    uint8_t *copy = scribe->buffer + scribe->count * block_size;
    memset(mempcpy(copy, data, length), 0, block_size - length);

    struct pointer pointer = {address, pool_checksum(copy, block_size)};
    scribe->blocks[scribe->count++] =
        (struct pool_block){.pointer = pointer, .data = copy, .tag = tag};
    return pointer;
}

void scribe_end(struct scribe *scribe, bool may_be_used)
{
    struct space *space = &scribe->store->space;

    EACH(address, scribe->taken) {
        if (may_be_used)
            space_written(space, *address);
        else
            space_give_back(space, *address);
    }
    CLEAR(scribe->taken);
    free(scribe->buffer);
    free(scribe->blocks);
}
