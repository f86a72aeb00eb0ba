#include "mender.h"

#include "checkpoint.h"
#include "collect.h"
#include "collector.h"
#include "inspect.h"
#include "relocate.h"

#define FIRST_REST_MS 1000
#define LONG_REST_MS 10000
#define REST_PER_WORK 20

static bool has_suspects(const struct store *store)
{
    return cells_count(&store->space.suspects, store->shape);
}

/* A member that needs a scrub may lack records too. Two roots later the pool
 * knows that those do not matter, so a scrub has one before it and one after.
 * Nor may a member leave with a record that no root covers. */
static int give_root(struct store *store, struct storm_error *error)
{
    return checkpoint_take(store, &(struct amendment){.is_forced = true},
                           error);
}

struct store_findings mender_verification(const struct store *store)
{
    struct store_findings all = store->verification;

    if (!store->is_scrubbing || store->verified >= store->verify_asked)
        return all;
    if (store->scrubbed_for == store->verify_asked)
        all = store->findings;
    all.damaged_blocks =
        MAX(store->verification.damaged_blocks, store->findings.damaged_blocks);
    return all;
}

static int scrub(struct store *store, struct storm_error *error)
{
    const struct store_findings *found = &store->findings;

    store->scrubbed_for = store->verify_asked;
    /* If this fails, the log is inspected as it is. */
    give_root(store, error);
    store->is_scrubbing = true;
    int err = inspect_store(store, store->config.rebuild_rate, &store->findings,
                            NULL, NULL, error);
    store->verification = mender_verification(store);
    store->is_scrubbing = false;
    if (err < 0)
        return err;
    store_event(
        store,
        found->lost_blocks      ? STORM_ERROR
        : found->damaged_blocks ? STORM_WARNING
                                : STORM_INFO,
        "scrubbed",
        STORM_FIELDS(STORM_NUMBER("checked_blocks", found->checked_blocks),
                     STORM_NUMBER("damaged_blocks", found->damaged_blocks),
                     STORM_NUMBER("lost_blocks", found->lost_blocks)));
    return 0;
}

/* ---- Moving ---- */

/* Adds the suspects to the cells, and returns how many there are then. */
static uint64_t add_suspects(const struct store *store, struct cells *cells)
{
    for (unsigned lane = 0; lane < lane_count(store->shape); lane++) {
        const struct bits *suspects = &store->space.suspects.lanes[lane];
        uint64_t end = suspects->count ? store->space.frontier : 0;

        for (uint64_t row = 0;
             (row = bits_find(suspects, row, end, true)) < end; row++)
            bits_put(&cells->lanes[lane], row, true);
    }
    return cells_count(cells, store->shape);
}

/* Leaves as many of the cells as there is room to empty. */
static void trim_to_budget(const struct store *store, struct cells *cells,
                           enum room_for purpose)
{
    uint64_t budget = howmany(relocate_budget(store, purpose),
                              space_full_width(&store->space));
    uint64_t end = store->space.frontier;

    for (unsigned lane = 0; lane < lane_count(store->shape); lane++) {
        struct bits *bits = &cells->lanes[lane];

        if (bits->count > budget) {
            uint64_t row = 0;

            for (uint64_t kept = 0; kept < budget; kept++)
                row = bits_find(bits, row, end, true) + 1;
            bits_fill(bits, row, end, false);
        }
        budget -= bits->count;
    }
}

/* What is left in them cannot be read, and another try would not help. */
static void acquit(struct store *store, const struct cells *victims)
{
    uint64_t words = howmany(store->space.frontier, WORD_BITS);

    for (unsigned lane = 0; lane < lane_count(store->shape); lane++) {
        struct bits *suspects = &store->space.suspects.lanes[lane];

        for (uint64_t i = 0; suspects->count && i < words; i++)
            bits_put_word(suspects, i,
                          bits_word(suspects, i) &
                              ~bits_word(&victims->lanes[lane], i));
    }
}

static int move_some(struct store *store, struct census *census,
                     struct storm_error *error)
{
    const struct space *space = &store->space;
    struct cells *victims = &census->astray;
    enum room_for purpose =
        census->would_narrow || space_width(space) < space_full_width(space)
            ? FOR_NARROWING
            : FOR_REPAIR;

    trim_to_budget(store, victims, purpose);
    if (!cells_count(victims, store->shape))
        return -ENOSPC;

    int err = relocate(store, victims, purpose, error);
    if (!err && !pool_condition(store->pool, NULL))
        acquit(store, victims);
    return err;
}

/* Goes on in passes, until a mark finds nothing to move or no less. */
static int move_all(struct store *store, struct storm_error *error)
{
    uint64_t before = NEVER;
    int moved = 0;

    for (;;) {
        struct census census = {0};
        int err = collector_reclaim(store, &census, error);
        uint64_t left = err ? 0 : add_suspects(store, &census.astray);

        if (!err)
            store->blocks_to_move = left * space_full_width(&store->space);
        if (left && left < before)
            moved = move_some(store, &census, error);
        census_clear(&census);
        if (!left)
            return err;
        if (moved < 0 && moved != -ENOSPC)
            return moved;
        if (left >= before)
            return storm_fail(error, moved ? ENOSPC : EIO,
                              "blocks that lack redundancy or are on a member "
                              "that is to leave cannot be moved: %s",
                              moved ? "the store has no room"
                                    : "they cannot be read, or written well");
        before = left;
    }
}

static int repair(struct store *store, struct storm_error *error)
{
    store->is_repairing = true;
    int err = move_all(store, error);
    store->is_repairing = false;
    store->clock++;
    store_kick(store);
    return err;
}

/* ---- When ---- */

/* If only the repairs fail, the scrub need not be done again. */
struct round {
    uint64_t ticket;
    bool is_scrubbed;
};

static int mend(struct store *store, struct round *round,
                struct storm_error *error)
{
    struct pool_chores chores = pool_chores(store->pool);
    int err = 0;

    if (chores.ticket != round->ticket || store->verified < store->verify_asked)
        round->is_scrubbed = false;
    round->ticket = chores.ticket;

    uint64_t asked = store->verify_asked;
    if (!round->is_scrubbed &&
        (chores.wants_scrub || store->verified < asked)) {
        err = scrub(store, error);
        round->is_scrubbed = !err;
    }
    if (!err && (chores.wants_moves || has_suspects(store)))
        err = repair(store, error);
    if (!err && (chores.wants_scrub || chores.wants_moves))
        err = give_root(store, error);
    if (!store->is_closing)
        store->verified = asked;
    if (!err) {
        chores.wants_scrub = round->is_scrubbed;
        pool_chores_done(store->pool, &chores);
        round->is_scrubbed = false;
    }
    return err;
}

static bool has_work(const struct store *store)
{
    struct pool_chores chores = pool_chores(store->pool);

    return !pool_condition(store->pool, NULL) &&
           (chores.wants_moves || chores.wants_scrub || has_suspects(store) ||
            store->verified < store->verify_asked);
}

/* Rounds that leave work are followed by ever longer rests. */
void mender_run(void *context)
{
    struct store *store = context;
    struct round round = {0};
    struct storm_error error;
    uint64_t rest_ms = 0, next_ms = 0;

    while (!store->is_closing) {
        uint64_t began_ms = storm_now(), wait = excess(next_ms, began_ms);

        if (!has_work(store))
            wait = NEVER;
        else if (store->verified < store->verify_asked)
            wait = 0;
        if (wait) {
            condition_wait(&store->changed, wait);
            continue;
        }

        int err = mend(store, &round, &error);
        store_note_outcome(store, JOB_REPAIR, err ? &error : NULL);
        if (err || has_work(store))
            rest_ms =
                MIN(MAX(2 * rest_ms, FIRST_REST_MS),
                    LONG_REST_MS + REST_PER_WORK * (storm_now() - began_ms));
        else
            rest_ms = 0;
        next_ms = storm_now() + rest_ms;
    }
    store_leave(store);
}

int store_verify(struct store *store, uint64_t *ticket,
                 struct storm_error *error)
{
    int err = store_check_open(store, error);

    if (err < 0)
        return err;
    if (!store->is_writer)
        return storm_fail(error, EROFS, "the store is open to be read only");
    *ticket = ++store->verify_asked;
    store->verification = (struct store_findings){0};
    condition_signal(&store->changed);
    return 0;
}
