#include "replay.h"

#include <inttypes.h>

#include "store/basket.h"

#define ADVICE "salvage=yes serves what is left, read-only"

struct found {
    struct record record;
    uint8_t *bytes;
};

struct replay {
    struct store *store;
    bool is_salvage;
    VECTOR(struct found) records;
    uint64_t flushed; /* The most that any record vouches for. */
};

/* ---- Finding the records ---- */

static void search_ring(void *context, unsigned slot, const uint8_t *ring)
{
    struct replay *replay = context;
    const struct journal *journal = &replay->store->journal;
    const struct pool_shape *shape = replay->store->shape;
    uint32_t limit = journal_record_limit(journal);

    for (uint64_t at = 0, size; at < shape->ring_size;
         at += roundup(size, SECTOR)) {
        struct record record;

        size = SECTOR;
        if (!record_decode(ring + at, MIN(shape->ring_size - at, limit),
                           journal->id, shape->block_size, &record))
            continue;
        size = record_size(&record, shape->block_size);
        if (record.sequence > journal->covered.sequence) {
            PUSH(replay->records,
                 (struct found){record, duplicate(ring + at, size)});
            replay->flushed = MAX(replay->flushed, record.flushed);
        }
    }
}

static int by_sequence(const void *a, const void *b)
{
    return ORDER(((const struct found *)a)->record.sequence,
                 ((const struct found *)b)->record.sequence);
}

/* ---- Filling the log ---- */

static bool fits_volume(const struct store *store, const struct entry *entry)
{
    const struct catalogue *catalogue = &store->catalogue;

    if (entry->volume >= catalogue_size(catalogue))
        return false;
    if (catalogue->unread_pages >> entry->volume / PAGE_VERSIONS & 1)
        return true;

    const struct version *version = &catalogue->versions[entry->volume];
    return version->kind == VERSION_VOLUME &&
           entry->block + entry->count <=
               version->size / store->shape->block_size;
}

/* Returns whether all of its entries make sense. */
static bool add_record(struct store *store, const struct found *found)
{
    entry_vector *entries = &store->log.entries;
    size_t first = entries->count;
    bool is_sound = true;

    record_entries(found->bytes, &found->record, store->pool, entries);
    for (size_t i = first; i < entries->count; i++) {
        struct entry *entry = &entries->at[i];

        entry->is_void |= !fits_volume(store, entry);
        is_sound &= !entry->is_void;
        if (entry->pointer.address)
            space_keep(&store->space, entry->pointer.address);
    }
    store->counters.replayed_records++;
    return is_sound;
}

/* EAGAIN, if it may be on a member that is away. */
static int fail_for_record(const struct store *store, uint64_t sequence,
                           struct storm_error *error)
{
    struct member_status member;

    for (size_t i = 0; pool_member(store->pool, i, &member); i++)
        if (member.state == MEMBER_FAILED && !member.is_connected)
            return storm_fail(
                error, EAGAIN,
                "record %" PRIu64
                " of the store's journal had been flushed, and can only be on "
                "a member that is away, such as %.100s; " ADVICE,
                sequence, member.name);
    return storm_fail(error, EBADMSG,
                      "the store's journal has lost record %" PRIu64
                      ", which had been flushed; " ADVICE,
                      sequence);
}

/* Sets *flushed_entries to how many of the log's are known to be durable. A gap
 * among the rest is a write that was cut short, or was not flushed in time. */
static int fill_log(struct replay *replay, size_t *flushed_entries,
                    struct storm_error *error)
{
    struct store *store = replay->store;
    uint64_t *last = &store->journal.issued.sequence;

    SORT(replay->records, by_sequence);
    EACH(found, replay->records) {
        uint64_t sequence = found->record.sequence, due = *last + 1;

        if (sequence < due)
            continue; /* Another copy. */

        bool is_sound = add_record(store, found);
        if (due <= replay->flushed && (sequence > due || !is_sound) &&
            !replay->is_salvage)
            return fail_for_record(store, due, error);
        *last = sequence;
        if (sequence <= replay->flushed)
            *flushed_entries = store->log.entries.count;
    }
    return 0;
}

/* ---- Checking what was not flushed ---- */

/* A block whose row is incomplete is not as safe as the one that it replaces.
 */
static int judge(struct replay *replay, struct entry *entry,
                 const struct pool_block *block, struct storm_error *error)
{
    struct store *store = replay->store;

    if (block->err == -EBADMSG) {
        entry->is_void = true;
        store->counters.torn_blocks++;
    } else if (block->err && !replay->is_salvage) {
        store_fail(store, block->err, "check the store's last writes", error);
        return storm_fail(error, error->code, "%s; " ADVICE, error->message);
    }
    entry->is_weak = !block->err && block->is_damaged;
    return 0;
}

static int check_entries(struct replay *replay, size_t next,
                         struct storm_error *error)
{
    struct store *store = replay->store;
    const entry_vector *entries = &store->log.entries;
    size_t batch = store->config.limits.batch_blocks;
    int err = 0;

    while (next < entries->count && !err) {
        struct basket basket = {0};

        for (; next < entries->count && basket.blocks.count < batch; next++) {
            struct entry *entry = &entries->at[next];

            if (entry->pointer.address && !entry->is_void)
                basket_add(&basket, entry->pointer, entry);
        }
        basket_read(&basket, store, POOL_WHOLE_ROWS | POOL_QUIET);
        EACH(block, basket.blocks)
            err = err
                      ?: judge(replay, basket_owner(&basket, block), block,
                               error);
        basket_clear(&basket);
    }
    return err;
}

int replay_journal(struct store *store, bool is_salvage,
                   struct storm_error *error)
{
    struct replay replay = {.store = store, .is_salvage = is_salvage};
    struct journal *journal = &store->journal;
    size_t flushed_entries = 0;
    int err = pool_read_rings(store->pool, search_ring, &replay, error);

    if (!err)
        err = fill_log(&replay, &flushed_entries, error);
    EACH(found, replay.records)
        free(found->bytes);
    CLEAR(replay.records);
    if (!err)
        err = check_entries(&replay, flushed_entries, error);
    if (err < 0)
        return err;

    log_apply(&store->log, store->log.entries.count);
    pool_note_written(store->pool, store->space.frontier);
    /* The pool has flushed what the last relay left. */
    journal->flushed = journal->applied.sequence = journal->issued.sequence;
    return 0;
}
