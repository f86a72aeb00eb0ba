#include "refill.h"

/* It is due when the index may lack this share of the blocks, */
#define MISSING_SHARE 64
/* or when it has so many hints more than two for each. */
#define SPARE_HINTS 1024

/* The hints may wait for room, and the room for this very mark. */
#define LONGEST_WAIT_MS 5000
#define REVIEW_MS 50
#define REST_AFTER_FAILURE_MS 60000

static bool lacks_many(const struct index *index)
{
    return index->missing &&
           index->missing >= index_used_blocks(index) / MISSING_SHARE;
}

static bool is_wanted(const struct index *index)
{
    uint64_t used = index_used_blocks(index);

    return (lacks_many(index) || index_count(index) > 2 * used + SPARE_HINTS) &&
           index_has_room(index, 2 * run_pages_for(used));
}

bool refill_is_due(const struct index *index)
{
    return !index->is_collecting && (!index->believes_runs || is_wanted(index));
}

static bool may_have_hint(const struct index *index, uint64_t checksum)
{
    return index_recall(index, checksum) ||
           index_filters_pass(index, index_key(index, checksum));
}

static bool holds_up_writes(const struct index *index)
{
    struct store_status status;

    store_status(index->store, &status);
    return status.is_starved;
}

/* The refill has a batch of each run to itself, however fast the guest writes.
 * But nothing is freed until its mark ends, so it gives way if room runs out.
 */
void index_seen(struct index *index, struct pointer pointer)
{
    uint64_t end = storm_now() + LONGEST_WAIT_MS;

    if (!index->refiller || index->refiller != fiber_self() ||
        (index->is_thinning && !may_have_hint(index, pointer.checksum)))
        return;
    while (index->refilled >= index->batch) {
        if (index->is_stopping || storm_now() >= end ||
            holds_up_writes(index)) {
            index->refiller = NULL;
            return;
        }
        condition_wait(&index->changed, REVIEW_MS);
    }
    index->refilled++;
    index_placed(index, pointer);
}

static void mark_superseded(struct index *index, bool value)
{
    EACH(run, index->runs)
        (*run)->is_superseded = value;
}

/* Returns whether none is left. */
static bool retire_superseded(struct index *index)
{
    bool is_done = true;

    for (size_t i = index->runs.count; i-- > 0;) {
        struct run *run = index->runs.at[i];

        if (run->is_superseded && run->is_busy)
            is_done = false;
        else if (run->is_superseded)
            index_retire(index, run);
    }
    return is_done;
}

/* The old runs answer searches until the new ones have it all.
 *
 * The map does not say which blocks were left out for their class. But unless
 * many hints were lost, those are the ones that have none now. */
static bool refill(struct index *index)
{
    bool is_thinning = index->expects_classes && !lacks_many(index);
    uint64_t missing = is_thinning ? 0 : index->missing;
    struct storm_error error; /* The store tells of it. */

    mark_superseded(index, true);
    index->refiller = fiber_self();
    index->is_thinning = is_thinning;

    bool has_collected = !store_collect(index->store, &error);
    bool is_whole = has_collected && index->refiller;
    index->believes_runs |= has_collected;
    index->refiller = NULL;
    while (is_whole && !index->is_stopping && !retire_superseded(index))
        condition_wait(&index->changed, NEVER);
    mark_superseded(index, false);
    if (is_whole) {
        index->missing -= missing;
        index->is_manifest_stale = true;
        index->refills++;
    }
    return is_whole;
}

static void collect(void *context)
{
    struct index *index = context;
    struct storm_error error;
    bool is_done = index->is_stopping ||
                   (is_wanted(index) ? refill(index)
                                     : !store_collect(index->store, &error));

    index->believes_runs |= is_done;
    index->collect_after = is_done ? 0 : storm_now() + REST_AFTER_FAILURE_MS;
    index->is_collecting = false;
    condition_signal(&index->changed);
}

void refill_start(struct index *index)
{
    index->is_collecting = true;
    fiber_start(collect, index);
}
