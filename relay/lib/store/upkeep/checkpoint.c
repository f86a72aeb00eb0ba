#include "checkpoint.h"

#include "store/map/pages.h"

#define RETRY_MS 1000

/* What a checkpoint has of the journal and the log. */
struct cut {
    struct journal_mark mark;
    size_t entries;
    uint64_t blocks;
};

bool checkpoint_is_pressing(const struct store *store)
{
    const struct store_limits *limits = &store->config.limits;

    return 2 * store->log.entries.count >= limits->log_entries ||
           2 * store->log.nodes >= limits->dirty_nodes ||
           journal_is_pressed(&store->journal);
}

/* ---- Taking one ---- */

static int get_ready(struct store *store, struct storm_error *error)
{
    int err;

    while ((err = pool_condition(store->pool, error)) == -EAGAIN &&
           !store->is_closing)
        condition_wait(&store->changed, NEVER);
    if (err < 0)
        return err;
    store->awaited_sequence = store->journal.issued.sequence;
    while (store->journal.applied.sequence < store->awaited_sequence)
        condition_wait(&store->changed, NEVER);
    return 0;
}

static int make_durable(struct store *store, struct draft *draft,
                        struct storm_error *error)
{
    struct errands errands = {0};

    scribe_drain(&draft->scribe);
    if (draft->scribe.error.code) {
        *error = draft->scribe.error;
        return -error->code;
    }
    pool_flush(store->pool, errand_done, errand_begin(&errands));

    int err = errands_wait(&errands);
    return err ? store_fail(store, err, "flush a checkpoint", error) : 0;
}

/* The draft is adopted even if this fails, for the next opener may find it. Its
 * blocks and the old root's are then all durable, and all stay: until a commit
 * succeeds no record is written and no mark begins. */
static int commit(struct store *store, struct draft *draft,
                  const struct cut *cut, bool is_last,
                  struct storm_error *error)
{
    struct journal *journal = &store->journal;
    uint8_t bytes[POOL_ROOT_SIZE];

    store->tally.churn +=
        MIN(cut->blocks, store_used(store)) + draft->scribe.taken.count;

    struct root root = {
        .journal = journal->is_open ? journal->id : journal_new_id(journal),
        .sequence = cut->mark.sequence,
        .has_suspects = cells_count(&store->space.suspects, store->shape),
        .tally = store->tally,
    };
    space_summarize(&store->space, &root.space);

    size_t length = root_encode(bytes, &root, &draft->catalogue);
    int err = pool_commit(store->pool, bytes, length, is_last, error);

    struct catalogue old = store->catalogue;
    store->catalogue = draft->catalogue;
    draft->catalogue = old;
    log_drop(&store->log, cut->entries);
    store->is_in_doubt = err < 0;
    journal->is_open = !err && !is_last;
    if (!err) {
        journal->id = root.journal;
        journal->covered = cut->mark;
        journal->flushed = MAX(journal->flushed, cut->mark.sequence);
        store->counters.checkpoints++;
    }
    return err;
}

static int take(struct store *store, const struct amendment *amendment,
                struct storm_error *error)
{
    const struct journal *journal = &store->journal;
    struct cut cut = {journal->applied, store->log.applied, store->log.blocks};
    struct draft draft;

    draft_begin(&draft, store, amendment->replaces);
    if (amendment->apply && !draft.scribe.error.code)
        amendment->apply(&draft, amendment->context);

    bool is_changed =
        pages_write(&draft.scribe, &draft.catalogue, draft.stale_pages);
    bool is_needed = is_changed || draft.scribe.error.code ||
                     amendment->is_forced || !journal->is_open ||
                     cut.mark.sequence != journal->covered.sequence;
    int err = is_needed ? make_durable(store, &draft, error) : 0;
    bool may_be_used = is_needed && !err;

    if (may_be_used)
        err = commit(store, &draft, &cut, amendment->is_last, error);
    draft_end(&draft, may_be_used);
    return err;
}

int checkpoint_take_locked(struct store *store,
                           const struct amendment *amendment,
                           struct storm_error *error)
{
    int err = get_ready(store, error);

    if (err < 0)
        return err;
    store->is_checkpointing = true;
    err = pages_read(store, error);
    if (!err)
        err = take(store, amendment ?: &(struct amendment){0}, error);
    store->is_checkpointing = false;
    store->retry_ms = err ? storm_now() + RETRY_MS : 0;
    store_note_outcome(store, JOB_CHECKPOINT, err ? error : NULL);
    store_stir(store);
    return err;
}

int checkpoint_take(struct store *store, const struct amendment *amendment,
                    struct storm_error *error)
{
    fiber_lock(&store->checkpointing);
    int err = checkpoint_take_locked(store, amendment, error);
    fiber_unlock(&store->checkpointing);
    return err;
}

/* ---- When ---- */

static uint64_t due_in(const struct store *store)
{
    uint64_t wait = excess(store->retry_ms, storm_now());

    if (pool_condition(store->pool, NULL) < 0)
        return NEVER;
    if (!store->journal.is_open || store->retry_ms ||
        checkpoint_is_pressing(store))
        return wait;
    return store->log.applied ? store_idle_in(store) : NEVER;
}

void checkpoint_keep_taking(void *context)
{
    struct store *store = context;
    struct storm_error error;

    while (!store->is_closing) {
        uint64_t wait = due_in(store);

        if (wait) {
            condition_wait(&store->changed, wait);
            continue;
        }
        fiber_lock(&store->checkpointing);
        if (!store->is_closing && !due_in(store) &&
            checkpoint_take_locked(store, NULL, &error) == -ENOSPC)
            store->is_starved = true;
        fiber_unlock(&store->checkpointing);
    }
    store_leave(store);
}
