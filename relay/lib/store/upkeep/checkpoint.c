#include "checkpoint.h"

#include "store/map/merge.h"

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

/* ---- The catalogue's pages ---- */

int checkpoint_read_pages(struct store *store, struct storm_error *error)
{
    struct catalogue *catalogue = &store->catalogue;
    VECTOR(struct pool_block) reads = {0};
    unsigned pages[MAX_PAGES];
    int err = 0;

    for (unsigned page = 1; page < catalogue->page_count; page++)
        if (catalogue->unread_pages >> page & 1)
            pages[PUSH(reads, (struct pool_block){
                                  .pointer = catalogue->pages[page]})] = page;

    void *buffer = store_read_blocks(store, reads.at, reads.count, 0);
    store_note_damage(store, reads.at, reads.count);
    for (size_t i = 0; i < reads.count; i++) {
        if (reads.at[i].err)
            err = reads.at[i].err;
        else if (!catalogue_decode_page(catalogue, pages[i], reads.at[i].data,
                                        PAGE_BYTES, store->pool))
            err = -EBADMSG;
        else
            catalogue->unread_pages &= ~(UINT64_C(1) << pages[i]);
    }
    free(buffer);
    CLEAR(reads);
    return err ? store_fail(store, err, "read the list of versions", error) : 0;
}

/* Returns whether the catalogue is another. */
static bool write_pages(const struct store *store, struct draft *draft)
{
    struct catalogue *catalogue = &draft->catalogue;
    bool is_changed = !catalogue_same_page(catalogue, &store->catalogue, 0);
    uint8_t bytes[PAGE_BYTES];

    for (unsigned page = 1; page < catalogue->page_count; page++) {
        if (catalogue_same_page(catalogue, &store->catalogue, page) &&
            !(draft->stale_pages >> page & 1))
            continue;
        catalogue->pages[page] =
            catalogue_encode_page(catalogue, page, bytes)
                ? scribe_put(&draft->scribe, bytes, sizeof bytes)
                : (struct pointer){0};
        is_changed = true;
    }
    return is_changed;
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

/* One that cannot be read stays where it is. */
static void copy_weak(struct scribe *scribe, struct entry *changes,
                      size_t count)
{
    struct store *store = scribe->store;
    VECTOR(struct pool_block) reads = {0};
    VECTOR(struct entry *) weak = {0};

    for (struct entry *change = changes; change < changes + count; change++) {
        if (change->is_weak) {
            PUSH(reads, (struct pool_block){.pointer = change->pointer});
            PUSH(weak, change);
        }
    }

    void *buffer = store_read_blocks(store, reads.at, reads.count, POOL_QUIET);
    for (size_t i = 0; i < reads.count; i++)
        if (!reads.at[i].err)
            weak.at[i]->pointer =
                scribe_put(scribe, reads.at[i].data, store->shape->block_size);
    free(buffer);
    CLEAR(reads);
    CLEAR(weak);
}

static void merge_volume(struct scribe *scribe, struct version *version,
                         struct entry *changes, size_t count)
{
    const struct store *store = scribe->store;
    size_t batch = store->config.limits.batch_blocks;

    for (size_t i = 0; i < count; i++)
        if (changes[i].payload)
            changes[i].pointer = scribe_put(scribe, changes[i].payload,
                                            store->shape->block_size);
    for (size_t i = 0; i < count && !scribe->err; i += batch)
        copy_weak(scribe, changes + i, MIN(count - i, batch));
    if (!scribe->err)
        merge_changes(scribe, version, changes, count);
}

static void merge_log(const struct store *store, struct draft *draft,
                      const struct amendment *amendment)
{
    entry_vector changes = log_changes(&store->log);

    for (size_t first = 0, end = 0; first < changes.count; first = end) {
        unsigned volume = changes.at[first].volume;
        const struct version *version = &store->catalogue.versions[volume];

        while (end < changes.count && changes.at[end].volume == volume)
            end++;
        if (version->kind == VERSION_VOLUME && version != amendment->replaces)
            merge_volume(&draft->scribe, &draft->catalogue.versions[volume],
                         changes.at + first, end - first);
    }
    CLEAR(changes);
}

static int make_durable(struct store *store, struct draft *draft,
                        struct storm_error *error)
{
    struct errands errands = {0};

    scribe_drain(&draft->scribe);
    if (draft->scribe.err) {
        *error = draft->scribe.error;
        return draft->scribe.err;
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
    struct draft draft = {.scribe.store = store};
    struct cut cut = {store->journal.applied, store->log.applied,
                      store->log.blocks};
    bool may_be_used = false;
    int err = 0;

    catalogue_copy(&draft.catalogue, &store->catalogue);
    merge_log(store, &draft, amendment);
    if (amendment->apply && !draft.scribe.err)
        amendment->apply(&draft, amendment->context);
    if (write_pages(store, &draft) || draft.scribe.err ||
        cut.mark.sequence != store->journal.covered.sequence ||
        !store->journal.is_open || amendment->is_forced) {
        err = make_durable(store, &draft, error);
        may_be_used = !err;
    }
    if (may_be_used)
        err = commit(store, &draft, &cut, amendment->is_last, error);
    scribe_end(&draft.scribe, may_be_used);
    catalogue_clear(&draft.catalogue);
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
    err = checkpoint_read_pages(store, error);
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
