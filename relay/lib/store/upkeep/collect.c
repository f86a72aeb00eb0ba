#include "collect.h"

#include <inttypes.h>
#include <stdio.h>

#include "checkpoint.h"
#include "obituary.h"
#include "store/map/walk.h"

#define WORDS_PER_TURN 65536
#define LOW_PERCENT 80
#define SCANT_PERCENT 95
#define RELIEF_PERCENT 5 /* A warning ends this far below its mark. */

struct mark {
    struct walk walk;
    struct catalogue catalogue;
    struct census *census;
    struct tally tally;
    uint64_t layouts;
    int err;
    struct storm_error *error;
};

void census_clear(struct census *census)
{
    cells_clear(&census->seen);
    cells_clear(&census->astray);
    census->would_narrow = false;
}

/* ---- Marking ---- */

static void note_if_astray(struct mark *mark, uint64_t address)
{
    const struct store *store = mark->walk.store;

    if (!pool_must_move(store->pool, address))
        return;
    cells_put(&mark->census->astray, store->shape, address, true);
    mark->census->would_narrow |=
        !store->shape->parity ||
        pool_width(store->pool, address_layout(address)) >
            space_width(&store->space);
}

/* Returns whether it is the first pointer to that place. */
static bool mark_place(struct mark *mark, uint64_t address)
{
    mark->layouts |= UINT64_C(1) << address_layout(address);
    note_if_astray(mark, address);
    return bits_put(&mark->census->seen.lanes[address_slot(address)],
                    address_row(address), true);
}

/* Any place may be in use under a node that cannot be read. */
static void give_up(struct mark *mark, unsigned level, const struct spot *spot)
{
    const struct store *store = mark->walk.store;
    uint64_t size = store->shape->block_size;
    char what[256];

    snprintf(what, sizeof what,
             "free any room, for want of the map of '%s' for %" PRIu64
             " bytes from %" PRIu64,
             mark->catalogue.versions[spot->owner].name, span_of(level) * size,
             spot->first * size);
    mark->err = store_fail(store, spot->err, what, mark->error);
    mark->walk.is_paused = true;
}

static void visit(struct walk *walk, unsigned level, struct spot *spots,
                  size_t count)
{
    struct mark *mark = CONTAINER(walk, struct mark, walk);
    const struct store_sharing *sharing = &walk->store->config.sharing;

    for (const struct spot *spot = spots; spot < spots + count; spot++) {
        bool is_first = mark_place(mark, spot->pointer.address);

        if (spot->err)
            give_up(mark, level, spot);
        mark->tally.nodes += level > 0;
        if (level > 0 || spot->owner == HIDDEN_VOLUME)
            continue;
        mark->tally.mapped++;
        mark->tally.stored += is_first;
        if (is_first && sharing->seen)
            sharing->seen(sharing->context, spot->pointer);
    }
}

/* Between two checkpoints, all that is in use is under the durable root or in
 * the log. From here on, the space keeps whatever is placed or shared. */
static int begin_mark(struct store *store, struct mark *mark)
{
    fiber_lock(&store->checkpointing);

    /* With no room for this one, the mark is needed all the more. */
    int err = checkpoint_take_locked(store, NULL, mark->error);
    if (!store->is_in_doubt && !store->catalogue.unread_pages)
        err = pool_condition(store->pool, mark->error);
    if (!err) {
        catalogue_copy(&mark->catalogue, &store->catalogue);
        store->space.is_marking = true;
        store->space.kept_layouts = 0;
        store->epoch ^= 1;
        store->fresh_nodes = 0;
        EACH(entry, store->log.entries) {
            if (entry->pointer.address) {
                space_keep(&store->space, entry->pointer.address);
                note_if_astray(mark, entry->pointer.address);
            }
        }
    }
    fiber_unlock(&store->checkpointing);
    return err;
}

static int run_mark(struct mark *mark)
{
    for (unsigned page = 1; page < mark->catalogue.page_count; page++)
        if (mark->catalogue.pages[page].address)
            mark_place(mark, mark->catalogue.pages[page].address);
    mark->walk.versions = mark->catalogue.versions;
    mark->walk.version_count = catalogue_size(&mark->catalogue);
    return walk_run(&mark->walk, mark->error) ?: mark->err;
}

/* ---- Sweeping ---- */

static void sweep(struct store *store, const struct census *census)
{
    const struct store_sharing *sharing = &store->config.sharing;
    uint64_t step = WORDS_PER_TURN / store->shape->slots;
    uint64_t end = howmany(store->space.frontier, WORD_BITS);

    for (uint64_t word = 0; word < end; word += step) {
        if (word)
            fiber_sleep(1);
        space_sweep(&store->space, &census->seen, word, MIN(word + step, end));
        store->sweeps++;
        if (sharing->swept)
            sharing->swept(sharing->context);
    }
    store->space.unknown = 0;
    store->is_room_unknown = false;
    store->has_swept = true;
}

static uint64_t count_waste(const struct store *store,
                            const struct census *census)
{
    const struct space *space = &store->space;
    uint64_t cells =
        excess(space_used(space), cells_count(&space->kept, store->shape));
    uint64_t waste = cells * space_width(space);

    for (unsigned slot = 0; slot < store->shape->slots; slot++)
        waste = excess(waste, census->seen.lanes[slot].count);
    return waste;
}

/* ---- Warning ---- */

/* Compaction gives the waste back when it is needed. */
static uint64_t needed_blocks(const struct store *store)
{
    return excess(store_used(store), store->waste);
}

static unsigned fullness(const struct store *store, unsigned margin)
{
    uint64_t percent =
        needed_blocks(store) * 100 / MAX(store_capacity(store), 1) + margin;

    return percent >= SCANT_PERCENT ? SCANT_PERCENT
           : percent >= LOW_PERCENT ? LOW_PERCENT
                                    : 0;
}

unsigned collect_fullness(const struct store *store)
{
    return fullness(store, 0);
}

/* Only after a sweep is it known that the room is not taken by garbage. */
static void warn(struct store *store)
{
    uint64_t size = store->shape->block_size;
    unsigned was = store->warned_percent;
    unsigned percent =
        MAX(fullness(store, 0), MIN(was, fullness(store, RELIEF_PERCENT)));

    store->warned_percent = percent;
    if (percent == was || (percent && percent < was))
        return;
    store_event(
        store,
        percent == SCANT_PERCENT ? STORM_ERROR
        : percent                ? STORM_WARNING
                                 : STORM_INFO,
        percent ? "space-low" : "space-restored",
        STORM_FIELDS(
            STORM_NUMBER("percent", percent ?: LOW_PERCENT),
            STORM_NUMBER("used_bytes", needed_blocks(store) * size),
            STORM_NUMBER("capacity_bytes", store_capacity(store) * size)));
}

/* ---- Collecting ---- */

static int mark_and_sweep(struct store *store, struct mark *mark)
{
    uint64_t churn = store->tally.churn;
    int err = run_mark(mark);

    if (!err)
        obituary_tell(store, &mark->census->seen);
    /* Readers from before the mark may hold pointers that it did not see. */
    while (store->readers[store->epoch ^ 1])
        condition_wait(&store->changed, NEVER);
    if (!err) {
        sweep(store, mark->census);
        pool_keep_layouts(store->pool,
                          mark->layouts | store->space.kept_layouts);
        mark->tally.churn = store->tally.churn - churn;
        store->tally = mark->tally;
        store->waste = count_waste(store, mark->census);
        store->counters.collections++;
        warn(store);
    }
    store->space.is_marking = false;
    cells_clear(&store->space.kept);
    store_note_outcome(store, JOB_COLLECTION, err ? mark->error : NULL);
    return err;
}

int collect_garbage(struct store *store, struct census *census,
                    struct storm_error *error)
{
    struct census own = {0};
    struct mark mark = {
        .walk = {.store = store, .end = MAX_BLOCKS, .visit = visit},
        .census = census ?: &own,
        .error = error,
    };

    fiber_lock(&store->collecting);
    int err = store_check_open(store, error) ?: begin_mark(store, &mark);
    if (!err)
        err = mark_and_sweep(store, &mark);
    fiber_unlock(&store->collecting);
    catalogue_clear(&mark.catalogue);
    census_clear(&own);
    store_stir(store);
    return err;
}

/* ---- Discarding ---- */

void collect_discard(struct store *store, bool only_while_idle)
{
    struct space *space = &store->space;
    uint64_t row = 0;

    fiber_lock(&store->collecting);
    while (store->shape->can_discard && row < space->frontier &&
           !store->is_closing && !pool_condition(store->pool, NULL) &&
           !(only_while_idle && store_idle_in(store))) {
        struct errands errands = {0};
        uint64_t count = space_take_soiled(space, &row);

        if (!count) {
            fiber_sleep(1);
            continue;
        }
        pool_discard(store->pool, row, count, errand_done,
                     errand_begin(&errands));
        errands_wait(&errands);
        space_return_clean(space, row, count);
        store->counters.discarded_rows += count;
        row += count;
        store_kick(store);
    }
    store->has_swept = store->shape->can_discard && row < space->frontier;
    fiber_unlock(&store->collecting);
}
