/* The dedup service: a store on the disk below, in which equal blocks share a
 * place. lib/store keeps the data; sift.c and index/ find what is equal. */
#include "life.h"
#include "shelf/shelf.h"
#include "status.h"

#define MOST_INDEX_MEMORY (UINT64_C(1) << 36)
#define TIMEOUT_MS 10000
/* By default, the map's cache makes up for the 10 MiB that insight takes. */
#define NODES_BESIDE_INSIGHT 5632

static const struct storm_option options[] = {
    {.name = "size",
     .description = "The size of the volume, which may exceed the disk's."},
    {.name = "index-memory",
     .description = "The most memory for the index; the rest is on the disk."},
    STEWARD_OPTIONS,
    {0},
};

static int read_options(struct dedup *dedup, uint64_t *index_memory,
                        struct storm_error *error)
{
    if (steward_init(&dedup->steward, dedup->stage, error) < 0)
        return -error->code;
    return storm_stage_number(dedup->stage, "index-memory", INDEX_LEAST_MEMORY,
                              MOST_INDEX_MEMORY, index_memory, error);
}

static void make_store(struct dedup *dedup, uint64_t index_memory)
{
    uint32_t flags = dedup->run->flags;
    bool yields = flags & STORM_CLASSIFIED && !dedup->steward.memory;
    struct store *store = store_new(&(struct store_config){
        .stage = dedup->stage,
        .pool = {.timeout_ms = TIMEOUT_MS,
                 .patience_ms = dedup->run->patience_ms,
                 .shelf = shelf_take(dedup->stage),
                 .is_heeded_below = flags & STORM_CLASSES_WANTED_BELOW,
                 .changed = steward_pool_changed,
                 .context = dedup},
        .sharing = sifter_hooks(&dedup->sifter),
        .memory = dedup->steward.memory,
        .ceiling = dedup->steward.ceiling,
        .limits.cached_nodes = yields ? NODES_BESIDE_INSIGHT : 0,
    });

    dedup->steward.store = dedup->sifter.store = store;
    dedup->steward.stop = dedup_stop;
    dedup->sifter.index = index_new(store, index_memory);
    if (flags & STORM_CLASSIFIED)
        index_expect_classes(dedup->sifter.index);
    pool_add_disk(store_pool(store), storm_stage_below(dedup->stage));
}

static int dedup_create(struct storm_stage *stage, void **self,
                        struct storm_error *error)
{
    struct dedup *dedup = NEW(struct dedup);
    uint64_t index_memory = 0;

    dedup->stage = stage;
    dedup->run = storm_stage_run(stage);
    if (read_options(dedup, &index_memory, error) < 0) {
        free(dedup);
        return -error->code;
    }
    make_store(dedup, index_memory);
    *self = dedup;
    return 0;
}

static void dedup_destroy(void *self)
{
    struct dedup *dedup = self;

    index_free(dedup->sifter.index);
    store_free(dedup->steward.store);
    free(dedup);
}

/* All that comes after the close is the relay's last flush. The disk below
 * cannot tell whether the store still owed it something. */
static void dedup_submit(void *self, struct storm_io *io)
{
    struct dedup *dedup = self;

    if (dedup->steward.volume)
        store_submit(dedup->steward.volume, io, NULL, NULL);
    else if (io->op == STORM_FLUSH && !dedup->steward.has_failed_to_close)
        storm_io_forward(storm_stage_below(dedup->stage), io);
    else
        storm_io_complete(io, io->op == STORM_CLASSIFY ? 0 : -EIO);
}

static int dedup_command(void *self, const char *action, const char *argument,
                         struct storm_report *report, struct storm_error *error)
{
    return steward_command(self, action, argument, "", report, error);
}

const struct storm_service storm_dedup = {
    STORM_ABI,
    .name = "dedup",
    .description = "Stores equal blocks once.",
    .options = options,
    .ops = STORE_OPS,
    .traits = STORM_KEEPS_FORMAT | STORM_TRANSFORMS | STORM_NEEDS_PLAINTEXT |
              STORM_USES_CLASSES,
    .create = dedup_create,
    .open = dedup_open,
    .start = steward_start,
    .submit = dedup_submit,
    .resize = steward_resize,
    .quiesce = steward_quiesce,
    .status = dedup_status,
    .command = dedup_command,
    .open_version = steward_open_version,
    .close_version = steward_close_version,
    .destroy = dedup_destroy,
};
