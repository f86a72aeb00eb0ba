#include "journal.h"

#include <stdatomic.h>

#include "fast.h"
#include "transaction.h"

struct journal {
    struct journal_source source;
    struct jbd2_super super;
    struct jbd2_log *log;
    struct storm_error failure; /* Lasts, once it has a code. */

    /* The next commit, and where its full and its fast form begin. */
    uint32_t sequence, position, fast_position;
    /* The newest commit block that has been written, if it is not yet used. */
    atomic_bool announced;
    uint32_t announced_sequence;
    /* Whether to look for a commit. */
    bool full_due, fast_due;
    /* Until the end of the commit that was under way at open, if any. */
    bool catching_up;
    bool found_end; /* Of the log that was on the disk. */

    /* From this offset on, any write may be the last of a commit. */
    _Atomic uint64_t unordered;
};

static void set_catching_up(struct journal *journal, bool catching_up)
{
    journal->catching_up = catching_up;
    jbd2_log_inherit(journal->log, catching_up);
}

static void forget_range(struct journal *journal, uint32_t start, uint32_t end)
{
    for (uint32_t position = start; position < end; position++)
        jbd2_log_forget(journal->log, position);
}

static void adopt_super(struct journal *journal, const struct jbd2_super *super)
{
    uint64_t unordered = super->async ? 0 : super->fast_first;

    journal->super = *super;
    journal->unordered =
        super->start ? unordered * super->block_size : UINT64_MAX;
}

/* Goes on from where the superblock says that the log begins. */
static void restart(struct journal *journal)
{
    const struct jbd2_super *super = &journal->super;

    journal->sequence = super->sequence;
    journal->position = super->start;
    journal->fast_position = super->fast_first;
    /* No replay would reach fast commits that were written before now. */
    forget_range(journal, super->fast_first, super->end);
    if (jbd2_before(journal->announced_sequence, super->sequence))
        journal->announced = false;
    journal->full_due = journal->announced;
}

int journal_open(const struct journal_source *source, struct journal **opened,
                 struct storm_error *error)
{
    uint8_t *block = storm_allocate(source->block_size);
    struct jbd2_super super;
    int err = source->size < source->block_size
                  ? storm_fail(error, EBADMSG, "the journal has no blocks")
                  : source->read(source->context, 0, block, source->block_size,
                                 error);

    if (!err)
        err = jbd2_parse_super(block, source, &super, error);
    free(block);
    if (err < 0)
        return err;

    struct journal *journal = zeroed(sizeof *journal);

    journal->source = *source;
    journal->log = jbd2_log_new(&journal->source, super.end);
    adopt_super(journal, &super);
    restart(journal);
    set_catching_up(journal, super.start != 0);
    journal->full_due = journal->fast_due = true;
    *opened = journal;
    return 0;
}

void journal_close(struct journal *journal)
{
    if (!journal)
        return;
    jbd2_log_free(journal->log);
    free(journal);
}

/* ---- Writes ---- */

bool journal_may_commit(const struct journal *journal, uint64_t offset,
                        const void *data, size_t length)
{
    size_t size = journal->source.block_size;

    /* Nothing obliges a guest to write the commit block last. */
    if (offset == 0 || offset + length > journal->unordered ||
        journal->announced)
        return true;
    /* Escaping sees to it that no content looks like a commit block. */
    for (size_t at = -offset % size; data && at < length; at += size)
        if (jbd2_type((const uint8_t *)data + at) == JBD2_COMMIT)
            return true;
    return false;
}

bool journal_is_async(const struct journal *journal)
{
    return journal->unordered == 0;
}

static int miss_commit(struct journal *journal)
{
    return storm_fail(&journal->failure, EBADMSG,
                      "commit %u of the journal was missed or is damaged",
                      journal->sequence);
}

static bool is_same_log(const struct jbd2_super *old,
                        const struct jbd2_super *new)
{
    if (old->end != new->end)
        return false;
    return !old->start || !new->start ||
           (old->first == new->first &&
            !jbd2_before(new->sequence, old->sequence));
}

static void write_super(struct journal *journal, const uint8_t *sector)
{
    struct jbd2_super old = journal->super, new;

    if (jbd2_parse_super(sector, &journal->source, &new, &journal->failure) < 0)
        return;
    if (!is_same_log(&old, &new)) {
        storm_fail(&journal->failure, ESTALE, "the journal was replaced");
        return;
    }
    /* Mostly the superblock only tells how much has been written in place. A
     * mount after a crash skips the commit that was cut short. */
    bool moved = !old.start || !new.start ||
                 jbd2_before(journal->sequence, new.sequence);

    if (!moved &&
        new.sequence == journal->sequence &&new.start != journal->position)
        storm_fail(&journal->failure, ESTALE,
                   "commit %u of the journal never reached the disk",
                   journal->sequence - 1);
    /* With async commits, even one that was cut short may have its block. */
    if (moved && old.start && journal->announced && !old.async)
        miss_commit(journal);
    adopt_super(journal, &new);
    if (moved) {
        journal->announced = journal->announced && !old.start;
        set_catching_up(journal, false);
        restart(journal);
    } else if (old.last != new.last) {
        journal->fast_position = new.fast_first;
        if (journal->position >= new.last)
            miss_commit(journal);
    }
}

static void write_commit_block(struct journal *journal, uint32_t position,
                               const uint8_t *data, size_t length)
{
    uint32_t sequence = jbd2_sequence(data);
    size_t size = journal->source.block_size;

    /* Its first sector is what commits. The rest is zeroes. */
    if (length < size) {
        uint8_t *rest = zeroed(size - length);

        jbd2_log_put(journal->log, position, length, rest, size - length);
        free(rest);
    }
    if (jbd2_before(sequence, journal->sequence))
        return; /* Resent. */
    if (!journal->announced ||
        jbd2_before(journal->announced_sequence, sequence))
        journal->announced_sequence = sequence;
    journal->announced = true;
}

static void write_block(struct journal *journal, uint32_t position,
                        size_t offset, const uint8_t *data, size_t length)
{
    static const uint8_t zeroes[SECTOR];

    if (position == 0) {
        if (offset == 0)
            write_super(journal, data ?: zeroes);
        return;
    }
    if (!data) {
        jbd2_log_forget(journal->log, position);
        return;
    }
    jbd2_log_put(journal->log, position, offset, data, length);
    if (position >= journal->super.fast_first) {
        journal->fast_due = true;
        return;
    }
    if (offset == 0 && jbd2_type(data) == JBD2_COMMIT)
        write_commit_block(journal, position, data, length);
    journal->full_due |=
        journal->announced || (journal->catching_up && journal->super.async);
}

void journal_write(struct journal *journal, uint64_t offset, const void *data,
                   size_t length)
{
    uint64_t size = journal->source.block_size;
    uint64_t end = MIN(offset + length, journal->super.end * size);

    for (uint64_t at = offset, part; at < end && !journal->failure.code;
         at += part) {
        part = MIN(size - at % size, end - at);
        write_block(journal, at / size, at % size,
                    data ? (const uint8_t *)data + (at - offset) : NULL, part);
    }
}

/* ---- Commits ---- */

static void pass_transaction(struct journal *journal, uint32_t end)
{
    const struct jbd2_super *super = &journal->super;

    if (end > journal->position) {
        forget_range(journal, journal->position, end);
    } else {
        forget_range(journal, journal->position, super->last);
        forget_range(journal, super->first, end);
    }
    if (journal->announced && journal->announced_sequence == journal->sequence)
        journal->announced = false;
    /* Commits are written one at a time, so the next had not begun. */
    if (journal->found_end)
        set_catching_up(journal, false);
    journal->sequence++;
    journal->position = end;
    journal->fast_position = super->fast_first;
}

static int next_full(struct journal *journal, struct journal_commit *commit)
{
    uint32_t end = journal->position;
    struct storm_error error;
    int found =
        jbd2_read_transaction(&journal->super, journal->log,
                              journal->source.budget, &end, commit, &error);

    /* A wrong checksum may only mean that some blocks are still to come. On
     * the disk it ends the log, as it would end a replay. */
    if (found == -EBADMSG && (journal->super.async || journal->catching_up))
        found = 0;
    journal->found_end |= found == 0;
    if (found < 0)
        journal->failure = error;
    else if (found)
        pass_transaction(journal, end);
    else if (journal->announced &&
             journal->announced_sequence != journal->sequence)
        return miss_commit(journal);
    return found;
}

static int next_fast(struct journal *journal, struct journal_commit *commit)
{
    uint32_t start = journal->fast_position;
    int found =
        jbd2_read_fast(&journal->super, journal->log, journal->source.budget,
                       &journal->fast_position, commit, &journal->failure);

    forget_range(journal, start, journal->fast_position);
    return found;
}

/* Looks for one kind of commit, if that is due. */
static struct journal_commit *look(struct journal *journal, bool *due,
                                   int (*next)(struct journal *,
                                               struct journal_commit *))
{
    if (!*due || !journal->super.start || journal->failure.code)
        return NULL;

    struct journal_commit *commit = zeroed(sizeof *commit);

    commit->sequence = journal->sequence;

    int found = next(journal, commit);

    *due = found != 0;
    if (found > 0)
        return commit;
    journal_commit_free(commit);
    return NULL;
}

int journal_next(struct journal *journal, struct journal_commit **commit,
                 struct storm_error *error)
{
    *commit = look(journal, &journal->full_due, next_full)
                  ?: look(journal, &journal->fast_due, next_fast);
    if (!journal->failure.code)
        return 0;
    *error = journal->failure;
    if (error->code == EAGAIN)
        journal->failure.code = 0;
    return -error->code;
}

void journal_commit_free(struct journal_commit *commit)
{
    if (!commit)
        return;
    for (size_t i = 0; i < commit->block_count; i++)
        free((void *)commit->blocks[i].data);
    for (size_t i = 0; i < commit->record_count; i++)
        free((void *)commit->records[i].data);
    free(commit->blocks);
    free(commit->revoked);
    free(commit->records);
    free(commit);
}

int journal_read(struct journal *journal, const struct journal_block *block,
                 void *data, struct storm_error *error)
{
    if (block->data) {
        memcpy(data, block->data, journal->source.block_size);
        return 0;
    }
    if (jbd2_log_read(journal->log, block->position, data, error) < 0)
        return -error->code;
    if (block->escaped)
        jbd2_unescape(data);
    return 0;
}

uint32_t journal_sequence(const struct journal *journal)
{
    return journal->sequence;
}

bool journal_retired(const struct journal *journal, uint32_t sequence)
{
    return !journal->super.start ||
           jbd2_before(sequence, journal->super.sequence);
}
