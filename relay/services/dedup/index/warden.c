#include "warden.h"

#include "refill.h"
#include "tidy.h"

/* A trickle of writes is not worth a run for each. */
#define LONGEST_UNSAVED_MS 30000

static uint64_t save_due_in(const struct index *index)
{
    if (!index->unsaved.hints.count)
        return NEVER;
    if (index->unsaved.hints.count >= index->batch)
        return 0;
    return excess(index->unsaved_since + LONGEST_UNSAVED_MS, storm_now());
}

/* Returns how long it is until the next step, if nothing changes. */
static uint64_t take_step(struct index *index)
{
    uint64_t wait = save_due_in(index);
    int err = 0;

    tidy_start_scan(index);
    while (tidy_start_merge(index))
        continue;
    if (refill_is_due(index) && storm_now() >= index->collect_after)
        refill_start(index);

    /* With the most runs, it is a merge that makes room. */
    if (!wait && index->runs.count == MAX_RUNS)
        wait = NEVER;
    if (wait && !index->is_manifest_stale && !index->retired.count) {
        index->is_settled = index->fibers == 1 && !index->is_collecting;
        return MIN(wait, excess(index->collect_after, storm_now()) ?: NEVER);
    }
    if (!wait)
        err = tidy_save(index);
    if (tidy_publish(index, false) < 0 || err < 0)
        tidy_rest(index);
    return 0;
}

static void keep_watch(void *context)
{
    struct index *index = context;

    while (!index->is_stopping) {
        if (pool_condition(store_pool(index->store), NULL) < 0)
            tidy_rest(index);

        uint64_t wait = excess(index->rest_until, storm_now());
        if (wait)
            index->is_settled = true;
        else
            wait = take_step(index);
        if (index->is_settled)
            condition_signal(&index->settled);
        if (wait)
            condition_wait(&index->changed, wait);
    }
    index->fibers--;
    condition_signal(&index->changed);
}

void warden_start(struct index *index)
{
    index->fibers++;
    fiber_start(keep_watch, index);
}
