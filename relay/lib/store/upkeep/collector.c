#include "collector.h"

#include "compact.h"

/* A map with no more nodes is marked after any change. */
#define SMALL_MAP 1024
#define REST_AFTER_FAILURE_MS 10000

int collector_reclaim(struct store *store, struct census *census,
                      struct storm_error *error)
{
    struct census own = {0};
    int err;

    census = census ?: &own;
    for (uint64_t before = NEVER;; census_clear(census)) {
        err = collect_garbage(store, census, error);

        uint64_t used = space_used(&store->space);
        if (err < 0 || used >= before || !compact_rows(store, census))
            break;
        before = used;
    }
    census_clear(&own);
    return err;
}

void collector_reconsider(struct store *store)
{
    struct tally *tally = &store->tally;
    uint64_t waste = excess(store_used(store), tally->stored + tally->nodes);

    if (compact_is_worthwhile(store, waste))
        tally->churn = MAX(tally->churn, tally->nodes);
}

/* Whether a collection cannot wait for the store to be idle. */
static bool is_urgent(const struct store *store, uint64_t churn)
{
    uint64_t live = store->tally.stored + store->tally.nodes;
    uint64_t capacity = store_capacity(store);
    uint64_t least = store->config.limits.least_garbage;

    /* Data may be new, but a node nearly always takes another's place. */
    if (churn >= MAX(live / 4, least) ||
        store->fresh_nodes > MAX(live / 8, least / 32))
        return true;
    if (churn > capacity / 256 &&
        (int64_t)churn >= store_room(store, FOR_DATA, 0))
        return true;
    return churn > capacity / 32 &&
           collect_fullness(store) > store->warned_percent;
}

static uint64_t collection_due_in(const struct store *store, uint64_t rest_ms)
{
    uint64_t churn =
        store->tally.churn + MIN(store->log.blocks, store_used(store));
    uint64_t rest = excess(rest_ms, storm_now());

    if (store->is_starved)
        return 0;
    if (!churn && !store->is_room_unknown)
        return NEVER;
    if (is_urgent(store, churn))
        return rest;
    /* A mark is to read no more than was written. */
    if (churn >= store->tally.nodes || store->tally.nodes <= SMALL_MAP ||
        store->is_room_unknown ||
        collect_fullness(store) > store->warned_percent)
        return MAX(rest, store_idle_in(store));
    return NEVER;
}

/* Returns when the next may come, unless a write needs it. */
static uint64_t collect(struct store *store)
{
    uint64_t clock = store->clock, began_ms = storm_now();
    struct storm_error error;
    int err = collector_reclaim(store, NULL, &error);

    if (!pool_condition(store->pool, NULL))
        store->reclaimed_at = clock;
    store->is_starved = false;
    store_kick(store);
    return storm_now() + (storm_now() - began_ms) +
           (err ? REST_AFTER_FAILURE_MS : 0);
}

void collector_run(void *context)
{
    struct store *store = context;
    uint64_t rest_ms = 0;

    while (!store->is_closing) {
        uint64_t to_collect = collection_due_in(store, rest_ms);
        uint64_t to_discard = store->has_swept ? store_idle_in(store) : NEVER;

        if (pool_condition(store->pool, NULL) < 0)
            condition_wait(&store->changed, NEVER);
        else if (!to_collect)
            rest_ms = collect(store);
        else if (!to_discard)
            collect_discard(store, true);
        else
            condition_wait(&store->changed, MIN(to_collect, to_discard));
    }
    store_leave(store);
}

int store_collect(struct store *store, struct storm_error *error)
{
    int err = store_enter(store, error);

    if (err < 0)
        return err;
    err = collector_reclaim(store, NULL, error);
    if (!err)
        collect_discard(store, false);
    store_leave(store);
    return err;
}
