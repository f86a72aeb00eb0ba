/* A store's life: making, opening and closing. */
#include <inttypes.h>

#include "io/submit.h"
#include "journal/replay.h"
#include "map/pages.h"
#include "upkeep/checkpoint.h"
#include "upkeep/collect.h"
#include "upkeep/collector.h"
#include "upkeep/mender.h"
#include "versions.h"

/* Of the capacity, for a volume of the default size. */
#define DEFAULT_PERCENT 90

/* ---- Making ---- */

static void fill_in(struct store_limits *limits, uint64_t memory)
{
    *limits = (struct store_limits){
        .cached_nodes = limits->cached_nodes ?: 8192 * memory / STORE_MEMORY,
        .log_entries = limits->log_entries ?: 131072 * memory / STORE_MEMORY,
        .dirty_nodes = limits->dirty_nodes ?: 32768,
        .reserve = limits->reserve,
        .least_garbage = limits->least_garbage ?: 32768,
        .discard_rows = limits->discard_rows ?: 64,
        .batch_blocks = limits->batch_blocks ?: 256,
        .idle_ms = limits->idle_ms ?: 1000,
    };
}

static void pool_changed(void *context)
{
    struct store *store = context;
    const struct pool_config *config = &store->config.pool;

    if (store->is_loaded) {
        space_refresh(&store->space);
        collector_reconsider(store);
        store->clock++;
        store_stir(store);
    }
    if (config->changed)
        config->changed(config->context);
}

static void member_changed(void *context, const struct member_status *status)
{
    const struct pool_config *config = &((struct store *)context)->config.pool;

    if (config->member_changed)
        config->member_changed(config->context, status);
}

struct store *store_new(const struct store_config *config)
{
    struct store *store = NEW(struct store);
    struct pool_config pool_config = config->pool;

    store->config = *config;
    fill_in(&store->config.limits, config->memory ?: STORE_MEMORY);
    pool_config.backlog = pool_config.backlog ?: config->memory / 8;
    pool_config.changed = pool_changed;
    pool_config.member_changed = member_changed;
    pool_config.context = store;
    store->pool = store->journal.pool = pool_new(&pool_config);
    store->shape = pool_shape(store->pool);
    store->space = (struct space){
        .pool = store->pool,
        .shape = store->shape,
        .wanted_reserve = store->config.limits.reserve,
        .discard_rows = store->config.limits.discard_rows,
        .slack = 2 * store->config.limits.least_garbage,
        .tracks_writes = config->sharing.sift,
    };
    store->clock = 1;
    store->leaving = NO_VERSION;
    cache_init(&store->cache, store->config.limits.cached_nodes);
    requests_init(store);
    return store;
}

struct pool *store_pool(const struct store *store)
{
    return store->pool;
}

void store_free(struct store *store)
{
    requests_destroy(store);
    cache_clear(&store->cache);
    log_clear(&store->log);
    catalogue_clear(&store->catalogue);
    space_clear(&store->space);
    pool_free(store->pool);
    free(store);
}

/* ---- Opening ---- */

static int check_shape(const struct store *store, struct storm_error *error)
{
    if (store->shape->ring_size < LEAST_RING_SIZE)
        return storm_fail(error, EINVAL,
                          "the store's journal has under %u bytes on a member",
                          LEAST_RING_SIZE);
    if (store->config.sharing.sift && store->shape->parity)
        return storm_fail(error, EINVAL,
                          "a store with parity cannot share blocks");
    return 0;
}

static void start_upkeep(struct store *store)
{
    store_employ(store, checkpoint_keep_taking);
    store_employ(store, collector_run);
    store_employ(store, mender_run);
}

uint64_t store_fitting_size(const struct store *store)
{
    const struct space *space = &store->space;
    const struct storm_disk *ceiling = store->config.ceiling;
    uint64_t for_map = howmany(2 * NODES_PER_ENTRY, space_least_width(space)) *
                       space_full_width(space);
    uint64_t blocks = excess(store_capacity(store), for_map);
    uint64_t size = blocks * DEFAULT_PERCENT / 100 * store->shape->block_size;

    if (size > 16 * MIB)
        size -= size % MIB;
    if (ceiling)
        size = MIN(size, storm_disk_geometry(ceiling)->size);
    return MIN(size - size % store->shape->block_size, STORE_MAX_SIZE);
}

int store_format(struct store *store, const struct pool_shape *wanted,
                 uint64_t size, unsigned flags, struct storm_error *error)
{
    int err =
        size ? version_check_size(size, wanted->block_size ?: 4096, error) : 0;

    err = err ?: pool_format(store->pool, wanted, flags, error);
    err = err ?: check_shape(store, error);
    if (err < 0)
        return err;
    space_refresh(&store->space);

    uint64_t fitting = store_fitting_size(store);
    if (!fitting)
        return storm_fail(
            error, ENOSPC,
            "the members are too small for a store: each has room "
            "for %" PRIu64 " blocks",
            store->shape->rows);
    catalogue_add(&store->catalogue, STORE_FIRST_VOLUME, size ?: fitting);
    catalogue_add(&store->catalogue, "", STORE_MAX_SIZE);
    store->is_loaded = true;
    err = checkpoint_take(store, NULL, error);
    store->is_writer = !err;
    if (!err)
        start_upkeep(store);
    return err;
}

static int load(struct store *store, unsigned flags, struct storm_error *error)
{
    struct journal *journal = &store->journal;
    struct root root;
    int err = root_decode(store->pool, &root, &store->catalogue, error);

    if (err < 0)
        return err;
    journal->id = root.journal;
    journal->covered.sequence = journal->flushed = root.sequence;
    journal->issued = journal->applied = journal->covered;
    space_restore(&store->space, &root.space);
    store->tally = root.tally;
    store->tally.churn += store->space.unknown;
    /* The last relay may have freed more after its last checkpoint. */
    store->is_room_unknown =
        store->space.unknown || !pool_was_clean(store->pool);
    store->verify_asked += root.has_suspects;

    /* The versions that can be read are served without the others. */
    if (pages_read(store, error) < 0)
        store_note_outcome(store, JOB_CHECKPOINT, error);
    if (pool_was_clean(store->pool))
        return 0;
    err = replay_journal(store, flags & POOL_SALVAGE, error);
    if (!err)
        store_event(
            store, store->counters.torn_blocks ? STORM_WARNING : STORM_INFO,
            "replayed",
            STORM_FIELDS(
                STORM_NUMBER("records", store->counters.replayed_records),
                STORM_NUMBER("torn_blocks", store->counters.torn_blocks)));
    return err;
}

/* The first checkpoint settles what the replay found, before a guest sees it.
 * If it fails, the store serves reads, and it is tried again and again. */
static void take_over(struct store *store)
{
    struct storm_error error;

    if (pool_condition(store->pool, NULL) < 0 ||
        checkpoint_take(store, NULL, &error) != -ENOSPC)
        return;
    collect_garbage(store, NULL, &error);
    checkpoint_take(store, NULL, &error);
}

int store_open(struct store *store, unsigned flags, struct storm_error *error)
{
    int err = pool_open(store->pool, flags, error);

    err = err ?: check_shape(store, error);
    err = err ?: load(store, flags, error);
    if (err < 0)
        return err;
    store->is_loaded = true;
    store->is_writer = !(flags & (POOL_READ_ONLY | POOL_SALVAGE));
    if (store->is_writer) {
        take_over(store);
        collector_reconsider(store);
        store->last_write_ms = storm_now();
        start_upkeep(store);
    }
    return 0;
}

/* ---- Closing ---- */

static void stop_upkeep(struct store *store)
{
    store->is_closing = true;
    pool_give_up(store->pool);
    condition_signal(&store->changed);
    while (store->visitors || store->flushing || store->readers[0] ||
           store->readers[1])
        condition_wait(&store->changed, NEVER);
}

int store_close(struct store *store, struct storm_error *error)
{
    int err = 0;

    stop_upkeep(store);
    if (store->is_writer && pool_term(store->pool))
        err = checkpoint_take(
            store, &(struct amendment){.is_forced = true, .is_last = true},
            error);
    pool_close(store->pool);
    return err;
}

int store_erase(struct store *store, struct storm_error *error)
{
    stop_upkeep(store);

    int err = pool_erase(store->pool, error);
    pool_close(store->pool);
    return err;
}
