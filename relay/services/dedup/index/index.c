/* The index's life, and what it is told. */
#include "manifest.h"
#include "tidy.h"
#include "warden.h"

#define DEFAULT_RECENT_BYTES (8 * MIB)
#define RECENT_SHARE 4 /* Of the memory. */
#define TRAIL_SHARE 16
/* That leads back over 8 GiB, which is all that the map in memory can cover. */
#define MOST_TRAIL_BYTES MIB
/* A start waits so long for the filters and a refill, and then serves. */
#define LONGEST_START_MS 2000

struct index *index_new(struct store *store, uint64_t memory)
{
    struct index *index = NEW(struct index);

    index->store = store;
    index->memory = memory;
    return index;
}

void index_expect_classes(struct index *index)
{
    index->expects_classes = true;
}

void index_start(struct index *index)
{
    const struct pool_shape *shape = pool_shape(store_pool(index->store));
    uint64_t end = storm_now() + LONGEST_START_MS;
    struct store_status status;
    struct storm_error error;

    index->salt = le64(shape->id);
    recent_init(&index->recent,
                index->memory / RECENT_SHARE ?: DEFAULT_RECENT_BYTES);
    if (index->expects_classes)
        recent_init(&index->trail.landmarks,
                    MIN(index->memory / TRAIL_SHARE ?: MOST_TRAIL_BYTES,
                        MOST_TRAIL_BYTES));
    index->batch = MIN(index->recent.capacity / 4, LARGEST_BATCH);
    if (store_attach(index->store, NULL, &index->hidden, &error) < 0)
        abort(); /* Every open store has it. */

    store_status(index->store, &status);
    index->believes_runs = !status.is_room_unknown || !shape->can_discard;
    manifest_load(index);
    warden_start(index);
    while (!index->is_settled && storm_now() < end)
        condition_wait(&index->settled, end - storm_now());
}

void index_stop(struct index *index)
{
    if (!index->hidden)
        return;
    index->is_stopping = true;
    condition_signal(&index->changed);
    while (index->fibers)
        condition_wait(&index->changed, NEVER);
    if (!pool_condition(store_pool(index->store), NULL)) {
        if (index->unsaved.hints.count)
            tidy_save(index);
        index->missing += index->unsaved.hints.count;
        tidy_publish(index, true);
    }
    store_detach(index->hidden);
    index->hidden = NULL;
}

void index_free(struct index *index)
{
    while (index->runs.count)
        index_retire(index, index->runs.at[0]);
    CLEAR(index->runs);
    CLEAR(index->retired);
    sheaf_clear(&index->unsaved);
    recent_clear(&index->recent);
    recent_clear(&index->trail.landmarks);
    free(index);
}

void index_remember(struct index *index, struct pointer pointer)
{
    recent_put(&index->recent, (struct hint){index_key(index, pointer.checksum),
                                             pointer.address});
}

/* There may be room now, or far more hints than blocks. */
void index_swept(struct index *index)
{
    condition_signal(&index->changed);
}

struct index_status index_status(const struct index *index)
{
    struct index_status status = {
        .hints = index_count(index),
        .runs = index->runs.count,
        .memory = index_hint_bytes(index) + index->filter_bytes,
        .page_reads = index->page_reads,
        .refills = index->refills,
        .is_refilling = index->refiller,
    };

    EACH(run, index->runs)
        status.bytes += (*run)->pages * INDEX_PAGE;
    return status;
}
