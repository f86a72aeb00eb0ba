#include "caching.h"

#include "member.h"
#include "shelf/shelf.h"

/* Without the layout, so that whatever is written there replaces the copy. */
static uint64_t place_at(uint64_t row, unsigned slot)
{
    return address_of(0, row, slot);
}

static uint64_t place_of(uint64_t address)
{
    return place_at(address_row(address), address_slot(address));
}

static struct shelf_block for_shelf(const struct pool_block *block)
{
    return (struct shelf_block){
        .place = place_of(block->pointer.address),
        .checksum = block->pointer.checksum,
        .data = block->data,
        .io_class = block->tag.io_class,
        .hints = block->tag.hints,
    };
}

void caching_begin(struct pool *pool)
{
    if (pool->config.shelf)
        shelf_begin(pool->config.shelf, pool->shape.block_size, pool_checksum);
}

/* ---- Reading ---- */

struct lookup {
    struct shelf_read read;
    struct pool *pool;
    struct pool_block *blocks;
    unsigned flags;
    pool_done_fn *done;
    void *context;
    struct shelf_block wanted[]; /* One for each of the blocks. */
};

/* What the shelf lacked. */
struct miss {
    struct shelf_fetch *fetch;
    struct pool_block blocks[];
};

static struct lookup *lookup_of(const struct shelf_fetch *fetch)
{
    return CONTAINER(fetch->read, struct lookup, read);
}

static struct pool_block *original(const struct shelf_fetch *fetch, size_t i)
{
    struct lookup *lookup = lookup_of(fetch);

    return &lookup->blocks[fetch->blocks[i] - lookup->wanted];
}

static void miss_read(void *context, int err)
{
    struct miss *miss = context;
    struct shelf_fetch *fetch = miss->fetch;

    for (size_t i = 0; i < fetch->count; i++) {
        fetch->blocks[i]->err = miss->blocks[i].err;
        original(fetch, i)->is_damaged = miss->blocks[i].is_damaged;
    }
    free(miss);
    shelf_fetched(lookup_of(fetch)->pool->config.shelf, fetch);
}

static void read_miss(struct shelf_fetch *fetch)
{
    const struct lookup *lookup = lookup_of(fetch);
    struct miss *miss =
        storm_allocate(sizeof *miss + fetch->count * sizeof *miss->blocks);

    miss->fetch = fetch;
    for (size_t i = 0; i < fetch->count; i++)
        miss->blocks[i] = *original(fetch, i);
    pool_read(lookup->pool, miss->blocks, fetch->count,
              lookup->flags & ~POOL_CACHED, fetch->read->io, miss_read, miss);
}

static void looked_up(struct shelf_read *read)
{
    struct lookup *lookup = CONTAINER(read, struct lookup, read);
    int err = 0;

    for (size_t i = 0; i < read->count; i++) {
        lookup->blocks[i].err = lookup->wanted[i].err;
        err = err ?: lookup->wanted[i].err;
    }
    lookup->done(lookup->context, err);
    free(lookup);
}

void caching_read(struct pool *pool, struct pool_block *blocks, size_t count,
                  unsigned flags, const struct storm_io *tie,
                  pool_done_fn *done, void *context)
{
    struct lookup *lookup =
        storm_allocate(sizeof *lookup + count * sizeof *lookup->wanted);

    *lookup = (struct lookup){
        .read = {lookup->wanted, count, tie, read_miss, looked_up},
        .pool = pool,
        .blocks = blocks,
        .flags = flags,
        .done = done,
        .context = context,
    };
    for (size_t i = 0; i < count; i++) {
        lookup->wanted[i] = for_shelf(&blocks[i]);
        blocks[i].is_damaged = false;
    }
    shelf_read(pool->config.shelf, &lookup->read);
}

/* ---- Writing ---- */

void caching_forget(struct pool *pool, const struct pool_block *blocks,
                    size_t count)
{
    for (size_t i = 0; pool->config.shelf && i < count; i++)
        shelf_forget(pool->config.shelf, place_of(blocks[i].pointer.address));
}

void pool_offer(struct pool *pool, const struct pool_block *blocks,
                size_t count)
{
    if (!pool->config.shelf || !count)
        return;

    struct shelf_block *offered = storm_allocate(count * sizeof *offered);
    size_t worthy = 0;

    for (size_t i = 0; i < count; i++)
        if (!(blocks[i].tag.hints & STORM_HINT_JOURNAL))
            offered[worthy++] = for_shelf(&blocks[i]);
    if (worthy)
        shelf_keep(pool->config.shelf, offered, worthy);
    free(offered);
}

/* ---- What is learnt later ---- */

bool pool_has_listener(const struct pool *pool)
{
    return pool->config.shelf || pool->config.is_heeded_below;
}

static void classified(struct command *command, int err)
{
    free(command);
}

static void classify_below(struct pool *pool, unsigned slot, uint64_t row,
                           uint64_t count, struct tag tag)
{
    struct member *member = pool->seats[slot].holder;

    if (!pool->config.is_heeded_below || !member)
        return;

    struct storm_io *io =
        storm_io_new(STORM_CLASSIFY, row_offset(&pool->shape, row),
                     count * pool->shape.block_size, NULL);
    struct command *command = NEW(struct command);

    put_tag(io, tag);
    command->done = classified;
    member_send(member, command, io);
}

void pool_retag(struct pool *pool, uint64_t address, uint64_t count,
                struct tag tag)
{
    uint64_t row = address_row(address);
    unsigned slot = address_slot(address);

    for (uint64_t i = 0; pool->config.shelf && i < count; i++)
        shelf_classify(pool->config.shelf, place_at(row + i, slot),
                       tag.io_class, tag.hints);
    classify_below(pool, slot, row, count, tag);
}

void pool_forsake(struct pool *pool, unsigned slot, uint64_t row,
                  uint64_t count)
{
    for (uint64_t i = 0; pool->config.shelf && i < count; i++)
        shelf_forget(pool->config.shelf, place_at(row + i, slot));
    classify_below(pool, slot, row, count, TAG_UNWANTED);
}
