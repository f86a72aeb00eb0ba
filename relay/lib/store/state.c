#include "state.h"

/* ---- Waking and waiting ---- */

void store_kick(struct store *store)
{
    storm_timer_soon(store->pump);
}

void store_stir(struct store *store)
{
    store_kick(store);
    condition_signal(&store->changed);
}

int store_check_open(const struct store *store, struct storm_error *error)
{
    if (store->is_closing || !store->is_loaded)
        return storm_fail(error, ESHUTDOWN, "the store is not open");
    return 0;
}

int store_enter(struct store *store, struct storm_error *error)
{
    int err = store_check_open(store, error);

    store->visitors += !err;
    return err;
}

void store_leave(struct store *store)
{
    store->visitors--;
    condition_signal(&store->changed);
}

void store_employ(struct store *store, storm_callback_fn *work)
{
    store->visitors++;
    fiber_start(work, store);
}

bool store_is_fenced(const struct store *store)
{
    return pool_condition(store->pool, NULL) == -ESTALE;
}

uint64_t store_idle_in(const struct store *store)
{
    return excess(store->last_write_ms + store->config.limits.idle_ms,
                  storm_now());
}

/* ---- Reading ---- */

unsigned store_pin(struct store *store)
{
    store->readers[store->epoch]++;
    return store->epoch;
}

void store_unpin(struct store *store, unsigned pin)
{
    if (!--store->readers[pin] && (pin != store->epoch || store->is_closing))
        condition_signal(&store->changed);
}

void store_note_damage(struct store *store, const struct pool_block *blocks,
                       size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (blocks[i].is_damaged && !blocks[i].err) {
            cells_put(&store->space.suspects, store->shape,
                      blocks[i].pointer.address, true);
            condition_signal(&store->changed);
        }
    }
}

/* ---- Room ---- */

/* Members may leave before the checkpoint, and its rows be narrower. */
int64_t store_room(const struct store *store, enum room_for purpose,
                   uint64_t more_nodes)
{
    const struct space *space = &store->space;
    uint64_t owed = store->log.nodes + store->log.unplaced +
                    store->nodes_in_flight + more_nodes;
    uint64_t held = howmany(owed, space_least_width(space)) +
                    space_reserve(space) * (8 - purpose) / 8;

    return (int64_t)(space_free(space) - held) * space_width(space);
}

bool store_has_refused(const struct store *store)
{
    return store->refused_at && store->refused_at >= store->placed_at;
}

uint64_t store_capacity(const struct store *store)
{
    const struct space *space = &store->space;

    return excess(space_total(space), space_reserve(space)) *
           space_full_width(space);
}

uint64_t store_used(const struct store *store)
{
    return space_used(&store->space) * space_full_width(&store->space);
}

/* ---- Telling ---- */

void store_event(const struct store *store, enum storm_severity severity,
                 const char *type, const struct storm_field *fields)
{
    if (store->config.stage)
        storm_stage_event(store->config.stage, severity, type, fields);
}

int store_fail(const struct store *store, int err, const char *what,
               struct storm_error *error)
{
    struct storm_error why = {0};

    if (err == -EBADMSG)
        storm_fail(&why, -err, "it fails its checksum");
    else if (pool_condition(store->pool, &why) != err)
        storm_fail(&why, -err, "%s", strerror(-err));
    return storm_fail(error, -err, "cannot %s: %s", what, why.message);
}

void store_note_outcome(struct store *store, enum job job,
                        const struct storm_error *error)
{
    static const char *const names[JOB_COUNT] = {"checkpoint", "collection",
                                                 "repair"};
    struct storm_error *trouble = &store->troubles[job];

    if (store->is_closing || store_is_fenced(store))
        return;
    if (error && strcmp(error->message, trouble->message))
        store_event(store, STORM_ERROR, "upkeep-failed",
                    STORM_FIELDS(STORM_TEXT("job", names[job]),
                                 STORM_TEXT("reason", error->message)));
    if (!error && trouble->code)
        store_event(store, STORM_INFO, "upkeep-restored",
                    STORM_FIELDS(STORM_TEXT("job", names[job])));
    *trouble = error ? *error : (struct storm_error){0};
}
