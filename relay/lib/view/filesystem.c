#include "view/filesystem.h"

#include <stdio.h>

/* Bytes of an open transaction to keep, and of metadata to read for a plan. */
#define JOURNAL_BUDGET (32u << 20)
#define FETCH_LIMIT (512u << 20)
/* A volume may have hundreds of journals: each gets a part of what is left. */
#define JOURNAL_SHARE 8
/* Fast commits past this are left to the next full one. */
#define MAX_BACKLOG_RECORDS 65536

/* A tool such as debugfs writes at once, a journal commits every 5 s, and the
 * page cache waits 30 s. */
#define UNMOUNTED_LAG_MS 250
#define JOURNAL_LAG_MS 6000
#define WRITEBACK_LAG_MS 35000

#define WRITEBACK "data=writeback"

struct filesystem *filesystem_new(const struct device *device)
{
    struct filesystem *fs = zeroed(sizeof *fs);

    fs->device = *device;
    pthread_mutex_init(&fs->copies.lock, NULL);
    return fs;
}

void filesystem_drop_backlog(struct filesystem *fs)
{
    EACH(commit, fs->backlog)
        journal_commit_free(*commit);
    CLEAR(fs->backlog);
}

static void close_journal(struct filesystem *fs)
{
    filesystem_drop_backlog(fs);
    copies_retire(&fs->copies, NULL);
    journal_close(fs->journal);
    journal_commit_free(fs->parked);
    CLEAR(fs->log);
    fs->journal = NULL;
    fs->log_budget = 0;
    fs->parked = NULL;
    fs->has_unread = false;
}

void filesystem_forget(struct filesystem *fs)
{
    close_journal(fs);
    model_clear(&fs->model);
    shape_clear(&fs->shape);
    lookup_clear(&fs->dirty);
    lookup_clear(&fs->overwritten);
    CLEAR(fs->doubtful);
}

void filesystem_free(struct filesystem *fs)
{
    filesystem_forget(fs);
    pthread_mutex_destroy(&fs->copies.lock);
    free(fs);
}

size_t filesystem_memory(const struct filesystem *fs)
{
    return model_memory(&fs->model) + shape_memory(&fs->shape) +
           copies_memory(&fs->copies) + BYTES(fs->dirty) +
           BYTES(fs->overwritten) + BYTES(fs->doubtful);
}

size_t filesystem_leaves(const struct filesystem *fs, size_t room)
{
    return room - MIN(filesystem_memory(fs) + fs->log_budget, room);
}

void filesystem_make_stale(struct filesystem *fs, const char *why)
{
    if (!*fs->stale)
        snprintf(fs->stale, sizeof fs->stale, "%s", why);
}

void filesystem_read_state(struct filesystem *fs, const void *super)
{
    struct ext2_super_block state;

    memcpy(&state, super, sizeof state);
    fs->is_journalled = ext2fs_has_feature_journal_needs_recovery(&state);
    fs->is_mounted = fs->is_journalled || !(state.s_state & EXT2_VALID_FS);
    fs->reuses_early |= (state.s_default_mount_opts & EXT3_DEFM_JMODE) ==
                            EXT3_DEFM_JMODE_WBACK ||
                        memmem(state.s_mount_opts, sizeof state.s_mount_opts,
                               WRITEBACK, strlen(WRITEBACK));
}

uint64_t filesystem_lag(const struct filesystem *fs)
{
    return !fs->is_mounted          ? UNMOUNTED_LAG_MS
           : filesystem_commits(fs) ? JOURNAL_LAG_MS
                                    : WRITEBACK_LAG_MS;
}

struct plan filesystem_plan(struct filesystem *fs, enum plan_source source,
                            size_t room, bool may_block)
{
    return (struct plan){
        .shape = &fs->shape,
        .model = &fs->model,
        .source = source,
        .filesystem = fs->number,
        .limit = room,
        .stock.device = &fs->device,
        .stock.copies = &fs->copies,
        .stock.block_size = fs->shape.block_size,
        .stock.may_block = may_block,
        .stock.limit = MIN(room, FETCH_LIMIT),
    };
}

/* ---- The journal ---- */

/* The run of the log that has one of its blocks. */
static const struct run *log_run(const struct filesystem *fs, uint32_t position)
{
    size_t low = 0, high = fs->log.count;

    while (high - low > 1) {
        size_t middle = (low + high) / 2;

        if (fs->log.at[middle].logical <= position)
            low = middle;
        else
            high = middle;
    }
    return &fs->log.at[low];
}

static int read_log(void *context, uint64_t offset, void *data, size_t length,
                    struct storm_error *error)
{
    struct filesystem *fs = context;
    uint64_t size = fs->shape.block_size;

    if (!fs->may_block)
        return storm_fail(error, EAGAIN, "the journal must be read");
    for (size_t done = 0, part; done < length; done += part) {
        const struct run *run = log_run(fs, (offset + done) / size);
        uint64_t within = offset + done - run->logical * size;

        if (within >= run->length * size)
            return storm_fail(error, EBADMSG, "the journal is cut short");
        part = MIN(run->length * size - within, length - done);
        if (device_read(&fs->device, run->start * size + within,
                        (uint8_t *)data + done, part, error) < 0)
            return -error->code;
    }
    return 0;
}

/* Returns how many blocks the log has before its first hole. */
static uint64_t map_log(struct filesystem *fs)
{
    uint32_t number = fs->shape.super->s_journal_inum;
    uint64_t blocks = 0;

    fs->log = model_content(&fs->model, model_inode(&fs->model, number));
    fs->log_start = UINT64_MAX;
    fs->log_end = 0;
    EACH(run, fs->log) {
        if (run->logical == blocks && !run->hidden)
            blocks += run->length;
        fs->log_start = MIN(fs->log_start, run->start);
        fs->log_end = MAX(fs->log_end, run_end(run));
    }
    return blocks;
}

void filesystem_note_copies(struct filesystem *fs,
                            const struct journal_commit *commit)
{
    for (size_t i = 0; i < commit->revoked_count; i++)
        copies_drop(&fs->copies, commit->revoked[i]);
    for (size_t i = 0; i < commit->block_count; i++) {
        const struct journal_block *block = &commit->blocks[i];
        const struct run *run = log_run(fs, block->position);
        struct journal_copy copy = {
            .block = run->start + (block->position - run->logical),
            .sequence = commit->sequence,
            .has_digest = block->data,
            .escaped = block->escaped,
        };

        if (block->data)
            copy.digest = digest_of(0, block->data, fs->shape.block_size);
        /* The journal may hold a resize, and so blocks past the old end. */
        if (block->number < fs->device.area->size / fs->shape.block_size)
            copies_set(&fs->copies, block->number, &copy);
    }
}

void filesystem_retire_commits(struct filesystem *fs)
{
    copies_retire(&fs->copies, fs->journal);
    /* The guest has replayed the journal, with or without that commit. */
    if (fs->parked && journal_retired(fs->journal, fs->parked->sequence))
        filesystem_make_stale(fs, FILESYSTEM_COMMIT_LOST);
}

/* Unless the superblock asks for recovery, the next mount ignores the log. */
static int read_backlog(struct filesystem *fs, size_t room,
                        struct storm_error *error)
{
    struct ext2_super_block super;
    struct journal_commit *commit;
    size_t records = 0;

    if (device_read(&fs->device, SUPERBLOCK_OFFSET, &super, sizeof super,
                    error) < 0)
        return -error->code;
    filesystem_read_state(fs, &super);
    while (!journal_next(fs->journal, &commit, error)) {
        if (!commit)
            return 0;
        if (fs->is_journalled)
            filesystem_note_copies(fs, commit);
        records += commit->fast + commit->record_count;
        if (fs->is_journalled && commit->fast && records <= MAX_BACKLOG_RECORDS)
            PUSH(fs->backlog, commit);
        else
            journal_commit_free(commit);
        if (copies_memory(&fs->copies) > room)
            return storm_fail(error, EFBIG,
                              "its journal holds too many blocks");
    }
    return -error->code;
}

int filesystem_open_journal(struct filesystem *fs, size_t room,
                            struct storm_error *error)
{
    close_journal(fs);
    if (!ext2fs_has_feature_journal(fs->shape.super) ||
        !fs->shape.super->s_journal_inum)
        return 0;

    struct journal_source source = {
        .block_size = fs->shape.block_size,
        .size = map_log(fs) * fs->shape.block_size,
        .read = read_log,
        .context = fs,
    };

    source.budget = MIN(MIN(JOURNAL_BUDGET, source.size), room / JOURNAL_SHARE);
    fs->log_budget = source.budget;
    fs->may_block = true;

    int err = journal_open(&source, &fs->journal, error)
                  ?: read_backlog(fs, room, error);

    if (err < 0)
        close_journal(fs);
    return err;
}
