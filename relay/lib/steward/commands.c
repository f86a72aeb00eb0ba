/* The commands about versions. Those that change any are carried out one at a
 * time, in the order in which they came, and each is safe to repeat. */
#include "parts.h"
#include "words.h"

#define MOST_WAITING 64

struct order {
    struct steward *steward;
    const struct verb *verb;
    struct words words; /* The first names the version that is concerned. */
    struct storm_report *report;
};

struct verb {
    const char *action, *usage;
    int (*run)(struct order *order, struct storm_error *error);
    const char *event; /* Of a change. Without one, run must not wait. */
};

/* ---- Questions ---- */

static int list(struct order *order, struct storm_error *error)
{
    const char *word = order->words.at[0];
    uint64_t first = 0;

    if (*word && steward_number(word, &first, error) < 0)
        return -error->code;
    steward_list(order->steward, first, order->report);
    return 0;
}

static int show(struct order *order, struct storm_error *error)
{
    struct store_version version;

    if (steward_find(order->steward, order->words.at[0], &version, error) < 0)
        return -error->code;
    steward_describe(order->steward, version.name, order->report);
    return 0;
}

/* ---- Changes ---- */

/* The store must have all that the cache has acknowledged. */
static int pause_cache(struct shelf *cache, struct storm_error *error)
{
    struct errands errands = {0};

    shelf_pause(cache, errand_done, errand_begin(&errands));

    int err = errands_wait(&errands);
    return err < 0 ? storm_fail(error, -err, "the cache's log cannot drain: %s",
                                strerror(-err))
                   : 0;
}

static int take_snapshot(struct order *order, struct storm_error *error)
{
    struct steward *steward = order->steward;
    const char *volume =
        *order->words.at[1] ? order->words.at[1] : steward->version;
    bool is_cached = steward->cache && !strcmp(volume, steward->version);

    if (is_cached && pause_cache(steward->cache, error) < 0)
        return -error->code;

    int err = store_snapshot(steward->store, volume, order->words.at[0], error);
    if (is_cached)
        shelf_resume(steward->cache);
    return err;
}

static int make_clone(struct order *order, struct storm_error *error)
{
    return store_clone(order->steward->store, order->words.at[1],
                       order->words.at[0], error);
}

static int drop(struct order *order, struct storm_error *error)
{
    return store_delete(order->steward->store, order->words.at[0], error);
}

static int grow(struct order *order, struct storm_error *error)
{
    struct steward *steward = order->steward;
    const char *volume = order->words.at[0];
    uint64_t size;

    if (!strcmp(volume, steward->version))
        return storm_fail(error, EINVAL,
                          "'%s' is served, and its size is size=", volume);
    if (steward_number(order->words.at[1], &size, error) < 0 ||
        store_grow(steward->store, volume, size, error) < 0)
        return -error->code;
    steward_follow_growth(steward);
    return 0;
}

/* Returns once nothing has the volume open, or holds any of it in a cache. For
 * the one that is served, that is when the relay is about to end. */
static int vacate(struct steward *steward, const struct store_version *volume,
                  struct storm_error *error)
{
    if (strcmp(volume->name, steward->version))
        return volume->is_attached
                   ? storm_fail(error, EBUSY,
                                "'%s' is in use; end its export first",
                                volume->name)
                   : 0;
    if (pool_condition(store_pool(steward->store), error) < 0)
        return -error->code;
    if (storm_stage_stop(steward->stage, error) < 0)
        return storm_fail(error, error->code, "'%s' is in use: %s",
                          volume->name, error->message);
    while (!steward->is_closing)
        condition_wait(&steward->changed, NEVER);
    return 0;
}

static int roll_back(struct order *order, struct storm_error *error)
{
    struct steward *steward = order->steward;
    struct store_version volume, snapshot;
    uint64_t generation;

    if (steward_number(order->words.at[2], &generation, error) < 0 ||
        steward_find(steward, order->words.at[0], &volume, error) < 0 ||
        steward_find(steward, order->words.at[1], &snapshot, error) < 0)
        return -error->code;

    /* Any other is a repeat, or the store refuses it. */
    bool is_new = generation == volume.generation + 1 && !volume.is_snapshot &&
                  snapshot.is_snapshot;
    steward->rolling_back = is_new ? volume.name : NULL;

    int err = is_new ? vacate(steward, &volume, error) : 0;
    if (!err && is_new && steward->is_closing)
        storm_report_add(order->report,
                         STORM_FIELDS(STORM_NUMBER("stopping", true)));
    if (!err)
        err = store_rollback(steward->store, volume.name, snapshot.name,
                             generation, error);
    steward->rolling_back = NULL;
    return err;
}

static void announce(const struct order *order)
{
    struct store_version version = {0};

    store_find_version(order->steward->store, order->words.at[0], &version);
    storm_stage_event(
        order->steward->stage, STORM_INFO, order->verb->event,
        STORM_FIELDS(STORM_TEXT("version", order->words.at[0]),
                     STORM_TEXT("parent", version.parent),
                     STORM_TEXT("origin", version.origin),
                     STORM_NUMBER("size", version.size),
                     STORM_NUMBER("generation", version.generation)));
}

/* Any other failure of a change may have left it on some members. */
static void note_refusal(const struct order *order, int err)
{
    if (err == -ENOENT || err == -EEXIST || err == -EINVAL || err == -EMLINK ||
        err == -ENOSPC)
        storm_report_add(order->report,
                         STORM_FIELDS(STORM_NUMBER("declined", true)));
}

static void carry_out(void *context)
{
    struct order *order = context;
    struct steward *steward = order->steward;
    struct storm_error error;

    fiber_lock(&steward->ordering);

    uint64_t before = steward_revision(steward);
    int err = steward->is_closing
                  ? storm_fail(&error, EAGAIN, "the relay is stopping")
                  : order->verb->run(order, &error);
    bool has_changed = steward_revision(steward) != before;

    if (has_changed)
        announce(order);
    if (!err)
        steward_describe(steward, order->words.at[0], order->report);
    storm_report_add(order->report,
                     STORM_FIELDS(STORM_NUMBER("changed", has_changed)));
    note_refusal(order, err);
    storm_report_finish(order->report, err < 0 ? &error : NULL);
    fiber_unlock(&steward->ordering);
    free(order);
}

static const struct verb verbs[] = {
    {"clone", "NAME SNAPSHOT", make_clone, "cloned"},
    {"delete", "NAME", drop, "deleted"},
    {"grow", "VOLUME SIZE", grow, "grown"},
    {"rollback", "VOLUME SNAPSHOT GENERATION", roll_back, "rolled-back"},
    {"snapshot", "NAME [VOLUME]", take_snapshot, "snapshot"},
    {"version", "NAME", show, NULL},
    {"versions", "[FIRST]", list, NULL},
    {0},
};

int steward_command(struct steward *steward, const char *action,
                    const char *argument, const char *others,
                    struct storm_report *report, struct storm_error *error)
{
    struct order order = {.steward = steward, .verb = verbs, .report = report};

    while (order.verb->action && strcmp(order.verb->action, action))
        order.verb++;
    if (!order.verb->action)
        return storm_fail(error, EINVAL,
                          "the actions are %sclone, delete, grow, rollback, "
                          "snapshot, version and versions",
                          others);
    if (steward_split(&order.words, argument, action, order.verb->usage, error))
        return -error->code;
    if (!order.verb->event) {
        int err = order.verb->run(&order, error);

        note_refusal(&order, err);
        return err;
    }
    if (steward->fibers >= MOST_WAITING)
        return storm_fail(error, EAGAIN, "%d commands are waiting already",
                          MOST_WAITING);
    storm_report_hold(report);
    steward_employ(steward, carry_out, duplicate(&order, sizeof order));
    return 0;
}
