#include "placed.h"

static struct cache *cache_of(struct shelf *shelf)
{
    return CONTAINER(shelf, struct cache, shelf);
}

static void begin(struct shelf *shelf, uint32_t block_size,
                  shelf_checksum_fn *checksum)
{
    struct blocks *blocks = &cache_of(shelf)->blocks;

    /* The relay takes what a timer does for the work of the service that made
     * it, and these will call the store, which ends its requests from them. */
    if (!blocks->is_by_place) {
        lookups_free(&cache_of(shelf)->lookups);
        lookups_init(&cache_of(shelf)->lookups, blocks);
    }
    blocks->is_by_place = true;
    blocks->block_size = block_size;
    blocks->checksum = checksum;
}

static void read_blocks(struct shelf *shelf, struct shelf_read *read)
{
    struct cache *cache = cache_of(shelf);

    lookup_start(&cache->lookups, read, ahead_owns(&cache->ahead, read->io));
}

static void fetched(struct shelf *shelf, struct shelf_fetch *fetch)
{
    lookup_fetched(fetch);
}

static void keep(struct shelf *shelf, const struct shelf_block *blocks,
                 size_t count)
{
    for (const struct shelf_block *at = blocks; at < blocks + count; at++)
        blocks_keep(&cache_of(shelf)->blocks, at->place, at->data, at->checksum,
                    label_of(at->io_class, at->hints));
}

static void forget(struct shelf *shelf, uint64_t place)
{
    blocks_forget(&cache_of(shelf)->blocks, place, place + 1);
}

static void classify(struct shelf *shelf, uint64_t place, uint32_t io_class,
                     uint32_t hints)
{
    blocks_classify(&cache_of(shelf)->blocks, place, place + 1,
                    label_of(io_class, hints));
}

static void pause_log(struct shelf *shelf, shelf_paused_fn *done, void *context)
{
    struct log *log = cache_of(shelf)->log;

    if (log)
        log_pause(log, done, context);
    else
        done(context, 0);
}

static void resume_log(struct shelf *shelf)
{
    if (cache_of(shelf)->log)
        log_resume(cache_of(shelf)->log);
}

const struct shelf_calls placed_calls = {
    .begin = begin,
    .read = read_blocks,
    .fetched = fetched,
    .keep = keep,
    .forget = forget,
    .classify = classify,
    .pause = pause_log,
    .resume = resume_log,
};
