/* The dedup service: a store on the disk below, in which equal blocks share a
 * place. lib/store keeps the data; sift.c and index/ find what is equal. */
#include "life.h"
#include "status.h"

#define MOST_INDEX_MEMORY (UINT64_C(1) << 36)
#define TIMEOUT_MS 10000

static const struct storm_option options[] = {
    {.name = "size",
     .description = "The size of the volume, which may exceed the disk's."},
    {.name = "index-memory",
     .description = "The most memory for the index; the rest is on the disk."},
    {.name = "version",
     .description = "The snapshot or clone to use in place of the volume."},
    {.name = "salvage",
     .choices = "yes|no",
     .fallback = "no",
     .description = "Serve what can be read, read-only, despite damage."},
    {0},
};

static int read_options(struct dedup *dedup, uint64_t *index_memory,
                        struct storm_error *error)
{
    const struct storm_stage *stage = dedup->stage;
    const char *version = storm_stage_option(stage, "version", 0);
    uint32_t purpose = dedup->run->purpose;

    dedup->version = version ?: STORE_FIRST_VOLUME;
    dedup->is_salvage = !strcmp(storm_stage_option(stage, "salvage", 0), "yes");
    if (storm_stage_number(stage, "size", DEDUP_BLOCK, STORE_MAX_SIZE,
                           &dedup->size, error) < 0 ||
        storm_stage_number(stage, "index-memory", INDEX_LEAST_MEMORY,
                           MOST_INDEX_MEMORY, index_memory, error) < 0)
        return -error->code;
    if (dedup->size % DEDUP_BLOCK)
        return storm_fail(error, EINVAL, "size must be a multiple of 4K");
    if ((purpose == STORM_TO_FORMAT || purpose == STORM_TO_ERASE) &&
        (version || dedup->is_salvage))
        return storm_fail(error, EINVAL,
                          "--format and --erase are for the whole store; leave "
                          "out salvage= and version=");
    return 0;
}

static void make_store(struct dedup *dedup, uint64_t index_memory)
{
    dedup->store = dedup->sifter.store = store_new(&(struct store_config){
        .stage = dedup->stage,
        .pool = {.timeout_ms = TIMEOUT_MS,
                 .patience_ms = dedup->run->patience_ms,
                 .changed = dedup_changed,
                 .context = dedup},
        .sharing = sifter_hooks(&dedup->sifter),
    });
    dedup->sifter.index = index_new(dedup->store, index_memory);
    pool_add_disk(store_pool(dedup->store), storm_stage_below(dedup->stage));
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
    store_free(dedup->store);
    free(dedup);
}

/* All that comes after the close is the relay's last flush. */
static void dedup_submit(void *self, struct storm_io *io)
{
    struct dedup *dedup = self;

    if (dedup->volume)
        store_submit(dedup->volume, io, NULL, NULL);
    else if (io->op == STORM_FLUSH)
        storm_io_forward(storm_stage_below(dedup->stage), io);
    else
        storm_io_complete(io, -EIO);
}

/* A larger disk gives more room. The volume's size is size=. */
static void dedup_resize(void *self)
{
    struct dedup *dedup = self;

    pool_notice_growth(store_pool(dedup->store));
    storm_stage_grow(dedup->stage, store_geometry(dedup->volume).size);
}

const struct storm_service storm_dedup = {
    STORM_ABI,
    .name = "dedup",
    .description = "Stores equal blocks once.",
    .options = options,
    .ops = STORM_ALL_OPS,
    .traits = STORM_KEEPS_FORMAT | STORM_TRANSFORMS | STORM_NEEDS_PLAINTEXT,
    .create = dedup_create,
    .open = dedup_open,
    .submit = dedup_submit,
    .resize = dedup_resize,
    .quiesce = dedup_quiesce,
    .status = dedup_status,
    .destroy = dedup_destroy,
};
