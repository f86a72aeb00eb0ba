/* The cache service: blocks/ keeps copies on a local disk, and with write=back,
 * log/ stands between it and the disk below. This is their life. */
#include <isa-l/crc64.h>
#include <unistd.h>

#include "blocks/claim.h"
#include "options.h"
#include "placed.h"
#include "requests.h"
#include "status.h"

/* Of another kind than a store's, whose sealed blocks may pass here. */
static uint64_t page_checksum(const void *data, size_t length)
{
    return crc64_ecma_refl(0, data, length);
}

static void cache_destroy(void *self)
{
    struct cache *cache = self;

    shelf_withdraw(&cache->shelf);
    if (cache->log)
        log_free(cache->log);
    lookups_free(&cache->lookups);
    blocks_free(&cache->blocks);
    if (cache->fd >= 0)
        close(cache->fd);
    free(cache);
}

static int cache_create(struct storm_stage *stage, void **self,
                        struct storm_error *error)
{
    struct cache *cache = NEW(struct cache);

    cache->blocks.stage = cache->stage = stage;
    cache->lower = storm_stage_below(stage);
    cache->fd = -1;
    cache->blocks.block_size = PAGE;
    cache->blocks.checksum = page_checksum;
    lookups_init(&cache->lookups, &cache->blocks);
    if (cache_read_options(cache, error) < 0) {
        cache_destroy(cache);
        return -error->code;
    }
    cache->shelf.calls = &placed_calls;
    shelf_offer(&cache->shelf, stage);
    *self = cache;
    return 0;
}

/* A relay that checks or copies reads each block once, and may run beside one
 * that has the file. */
static int open_file(struct cache *cache, struct storm_error *error)
{
    const struct storm_run *run = storm_stage_run(cache->stage);

    if (run->purpose != STORM_TO_SERVE || run->flags & STORM_IMPORTING)
        return 0;
    cache->fd = claim_file(cache->stage, cache->path, error);
    if (cache->fd < 0 && !is_disk_fault(error->code))
        return -error->code;
    cache->open_trouble = *error;
    return 0;
}

static int cache_open(void *self, struct storm_geometry *exported,
                      struct storm_error *error)
{
    struct cache *cache = self;

    if (open_file(cache, error) < 0)
        return -error->code;
    return cache->log ? log_open(cache->log, &cache->lower, error) : 0;
}

static int cache_erase(void *self, struct storm_error *error)
{
    struct cache *cache = self;

    return cache->log ? log_erase(cache->log, error) : 0;
}

static void cache_start(void *self)
{
    struct cache *cache = self;

    if (cache->fd >= 0)
        blocks_start(&cache->blocks, cache->fd, cache->size);
    else if (cache->open_trouble.code)
        blocks_note_trouble(&cache->blocks, &cache->open_trouble);
    cache->fd = -1;
}

static void cache_resize(void *self)
{
    struct cache *cache = self;
    const struct storm_disk *below = storm_stage_below(cache->stage);
    uint64_t size = storm_disk_geometry(below)->size;

    if (cache->lower != below)
        storm_disk_grow(cache->lower, size);
    storm_stage_grow(cache->stage, size);
}

static void log_is_quiet(void *self)
{
    struct cache *cache = self;

    blocks_stop(&cache->blocks, cache->quiet, cache->quiet_context);
}

static void requests_are_quiet(void *self)
{
    struct cache *cache = self;

    if (cache->log)
        log_close(cache->log, log_is_quiet, cache);
    else
        log_is_quiet(cache);
}

static void cache_quiesce(void *self, storm_callback_fn *done, void *context)
{
    struct cache *cache = self;

    cache->quiet = done;
    cache->quiet_context = context;
    requests_stop(cache, requests_are_quiet);
}

const struct storm_service storm_cache = {
    STORM_ABI,
    .name = "cache",
    .description = "Keeps the blocks that matter most on a local disk.",
    .options = cache_options,
    .ops = STORM_ALL_OPS | STORM_OP_BIT(STORM_CLASSIFY),
    .traits = STORM_USES_CLASSES,
    .wants_classes = cache_wants_classes,
    .create = cache_create,
    .open = cache_open,
    .start = cache_start,
    .submit = cache_submit,
    .resize = cache_resize,
    .quiesce = cache_quiesce,
    .status = cache_status,
    .command = cache_command,
    .erase = cache_erase,
    .destroy = cache_destroy,
};
