/* Snapshots, clones, deletion, growth and rollback: one checkpoint each. */
#include <inttypes.h>

#include "io/writes.h"
#include "upkeep/checkpoint.h"
#include "upkeep/collector.h"
#include "versions.h"

struct order {
    const char *name, *source_name;
    enum version_kind kind; /* Of the version that it makes. */
    uint64_t size, generation;

    /* Checks it, and fills in the rest. It leaves the amendment's apply NULL if
     * the order has been carried out already. */
    int (*prepare)(struct store *store, struct order *order,
                   struct storm_error *error);
    unsigned number, source;
    struct amendment amendment;
};

static int carry_out(struct store *store, struct order *order,
                     struct storm_error *error)
{
    int err = store_enter(store, error);

    if (err < 0)
        return err;
    /* Each order leaves a little garbage, and there may be very many. */
    if (store->is_writer && store_room(store, FOR_HOLES, 0) <= 0)
        collector_reclaim(store, NULL, error);

    fiber_lock(&store->checkpointing);
    order->amendment.context = order;
    err = store_check_open(store, error) ?: order->prepare(store, order, error);
    if (!err && store->catalogue.unread_pages)
        err = storm_fail(error, EIO,
                         "a part of the list of versions cannot be read");
    if (!err)
        err = checkpoint_take_locked(store, &order->amendment, error);
    /* A member may be full too, and fail a commit that it later completes. */
    if (err == -ENOSPC && store->is_in_doubt)
        err = -(error->code = EIO);
    if (!err && order->amendment.replaces) {
        store->tally.churn += store_used(store);
        store->clock++;
    }
    store->leaving = NO_VERSION;
    fiber_unlock(&store->checkpointing);
    store_leave(store);
    return err;
}

/* ---- Snapshots and clones ---- */

/* A snapshot comes between its volume and that volume's parent. */
static void apply_branch(struct draft *draft, void *context)
{
    const struct order *order = context;
    unsigned number = catalogue_add(&draft->catalogue, order->name, 0);
    struct version *made = &draft->catalogue.versions[number];
    struct version *source = &draft->catalogue.versions[order->source];

    made->kind = order->kind;
    made->tree = source->tree;
    made->size = source->size;
    made->origin = made->parent = order->source;
    if (order->kind == VERSION_SNAPSHOT) {
        made->parent = source->parent;
        source->parent = number;
    }
}

static int prepare_branch(struct store *store, struct order *order,
                          struct storm_error *error)
{
    enum version_kind source_kind =
        order->kind == VERSION_SNAPSHOT ? VERSION_VOLUME : VERSION_SNAPSHOT;
    int err = version_check_name(order->name, error)
                  ?: version_find(store, order->source_name, source_kind,
                                  &order->source, error);

    if (err < 0)
        return err;

    unsigned number = catalogue_find(&store->catalogue, order->name);
    if (number != NO_VERSION) {
        if (version_at(store, number)->origin == order->source)
            return 0;
        return storm_fail(error, EEXIST, "the store has a version '%s' already",
                          order->name);
    }
    if (catalogue_count(&store->catalogue) == STORE_MAX_VERSIONS)
        return storm_fail(error, EMLINK,
                          "the store has %u versions, which is the limit",
                          STORE_MAX_VERSIONS - 1);
    if (store_room(store, FOR_HOLES, 0) <= 0)
        return storm_fail(error, ENOSPC, "the store is full");
    order->amendment.apply = apply_branch;
    return 0;
}

int store_snapshot(struct store *store, const char *volume, const char *name,
                   struct storm_error *error)
{
    struct order order = {.name = name,
                          .source_name = volume,
                          .kind = VERSION_SNAPSHOT,
                          .prepare = prepare_branch};

    return carry_out(store, &order, error);
}

int store_clone(struct store *store, const char *snapshot, const char *name,
                struct storm_error *error)
{
    struct order order = {.name = name,
                          .source_name = snapshot,
                          .kind = VERSION_VOLUME,
                          .prepare = prepare_branch};

    return carry_out(store, &order, error);
}

/* ---- Deletion ---- */

static void apply_delete(struct draft *draft, void *context)
{
    catalogue_remove(&draft->catalogue, ((struct order *)context)->number);
}

static int prepare_delete(struct store *store, struct order *order,
                          struct storm_error *error)
{
    int err = version_find(store, order->name, ANY_KIND, &order->number, error);

    if (err < 0)
        return err == -ENOENT ? 0 : err;
    if (order->number == FIRST_VOLUME)
        return storm_fail(error, EINVAL,
                          "'%s' is the store's first volume, and must stay",
                          order->name);
    if (version_is_attached(store, order->number))
        return storm_fail(error, EBUSY, "'%s' is in use", order->name);
    store->leaving = order->number;
    order->amendment.apply = apply_delete;
    order->amendment.replaces = version_at(store, order->number);
    return 0;
}

int store_delete(struct store *store, const char *name,
                 struct storm_error *error)
{
    struct order order = {.name = name, .prepare = prepare_delete};

    return carry_out(store, &order, error);
}

/* ---- Growth ---- */

static void apply_growth(struct draft *draft, void *context)
{
    const struct order *order = context;

    draft->catalogue.versions[order->number].size = order->size;
}

static int prepare_growth(struct store *store, struct order *order,
                          struct storm_error *error)
{
    int err = version_check_size(order->size, store->shape->block_size, error)
                  ?: version_find(store, order->name, VERSION_VOLUME,
                                  &order->number, error);

    if (err < 0)
        return err;
    if (order->size < version_at(store, order->number)->size)
        return storm_fail(error, EINVAL,
                          "'%s' has %" PRIu64 " bytes, and cannot shrink",
                          order->name, version_at(store, order->number)->size);
    order->amendment.apply = apply_growth;
    return 0;
}

int store_grow(struct store *store, const char *volume, uint64_t size,
               struct storm_error *error)
{
    struct order order = {
        .name = volume, .size = size, .prepare = prepare_growth};

    return carry_out(store, &order, error);
}

/* ---- Rollback ---- */

static void apply_rollback(struct draft *draft, void *context)
{
    const struct order *order = context;
    struct version *volume = &draft->catalogue.versions[order->number];
    const struct version *snapshot = &draft->catalogue.versions[order->source];

    volume->tree = snapshot->tree;
    volume->size = MAX(volume->size, snapshot->size);
    volume->parent = order->source;
    volume->generation = order->generation;
    volume->restored = snapshot->serial;
}

static int prepare_rollback(struct store *store, struct order *order,
                            struct storm_error *error)
{
    int err =
        version_find(store, order->name, VERSION_VOLUME, &order->number, error)
            ?: version_find(store, order->source_name, VERSION_SNAPSHOT,
                            &order->source, error);

    if (err < 0)
        return err;

    const struct version *volume = version_at(store, order->number);
    if (order->generation == volume->generation &&
        volume->restored == version_at(store, order->source)->serial)
        return 0;
    if (order->generation != volume->generation + 1)
        return storm_fail(
            error, EINVAL,
            "the next generation of '%s' is %" PRIu64 ", not %" PRIu64,
            order->name, volume->generation + 1, order->generation);
    order->amendment.apply = apply_rollback;
    order->amendment.replaces = volume;
    return 0;
}

struct hold {
    struct range_claim claim;
    struct fiber *fiber;
};

static void held(struct range_claim *claim)
{
    fiber_wake(CONTAINER(claim, struct hold, claim)->fiber);
}

/* Each write is wholly before the rollback or wholly after it, for one to a
 * part of a block would carry the rest of the block across. */
int store_rollback(struct store *store, const char *volume,
                   const char *snapshot, uint64_t generation,
                   struct storm_error *error)
{
    struct order order = {.name = volume,
                          .source_name = snapshot,
                          .generation = generation,
                          .prepare = prepare_rollback};
    struct store_volume *attached;
    int err = store_attach(store, volume, &attached, error);

    if (err < 0)
        return err;

    struct hold hold = {
        .claim = {.offset = range_key(attached->number, 0),
                  .length = MAX_BLOCKS,
                  .granted = held},
        .fiber = fiber_self(),
    };
    store_enter(store, error); /* It cannot fail where the attach did not. */
    range_acquire(&store->ranges, &hold.claim);
    while (!hold.claim.is_granted)
        fiber_wait(NEVER);
    err = carry_out(store, &order, error);
    range_release(&store->ranges, &hold.claim);
    store_detach(attached);
    store_leave(store);
    return err;
}
