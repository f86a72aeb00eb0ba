/* One ext2, ext3 or ext4 file system: its model, its journal, and what has been
 * written to it but is not in the model yet.
 */
#pragma once

#include "view/plan/plan.h"

#define FILESYSTEM_RESHAPED "it was formatted, resized, tuned or checked"
#define FILESYSTEM_COMMIT_LOST "a commit was aborted, and never repeated"

/* An access to a file, whose blocks may prove to be another's by now. */
struct doubtful_access {
    struct storm_access access; /* Its offset is in the area. */
    uint64_t time;
    uint32_t commits; /* The full ones that have come since. */
};

/* Enough to know a write when it is sent again. */
struct write_mark {
    uint64_t offset;
    uint32_t digest;
};

struct filesystem {
    uint32_t number;
    struct device device;
    struct shape shape;
    struct model model;
    struct copies copies;
    uint64_t index_ms;

    /* Why it has no model, if this has a code. */
    struct storm_error failure;
    /* The first damage that was met since it was indexed, or "". */
    char damage[sizeof(struct storm_error)];
    /* Why it must be indexed anew, or "". Until then it is not followed. */
    char stale[sizeof(struct storm_error)];
    uint64_t retry_at; /* When to see whether it has been mended, or 0. */

    struct journal *journal;
    run_vector log;              /* Where the journal is, */
    uint64_t log_start, log_end; /* and the blocks that span it. */
    size_t log_budget; /* The memory that its open transaction may take. */
    bool may_block;    /* Whether a worker has the journal. */
    bool has_unread;   /* Whether journal_next is due. */
    /* The fast commits that it held when it was opened. */
    VECTOR(struct journal_commit *) backlog;
    /* A commit whose write was cancelled. It may have landed all the same. */
    struct journal_commit *parked;
    struct write_mark parked_write;

    /* As the superblock tells. */
    bool is_mounted, is_journalled;
    /* Whether a freed block may be written again before the next commit. */
    bool reuses_early;

    /* Blocks of metadata that were written in place. */
    struct lookup dirty;
    /* The first and last write of any kind since they were read, or 0. */
    uint64_t first_written, last_written;
    /* If they showed half of a change: since when, and when to look again. */
    uint64_t torn_since, no_read_before;
    bool is_behind; /* They were written while it was being indexed. */

    VECTOR(struct doubtful_access) doubtful; /* Oldest first. */
    /* How far each inode's content was overwritten since it was last read. */
    struct lookup overwritten;
};

struct filesystem *filesystem_new(const struct device *device);
void filesystem_free(struct filesystem *fs);
/* Frees all that is known of it. */
void filesystem_forget(struct filesystem *fs);
size_t filesystem_memory(const struct filesystem *fs);
/* What is left of room beside it, and beside what its journal may take. */
size_t filesystem_leaves(const struct filesystem *fs, size_t room);

void filesystem_make_stale(struct filesystem *fs, const char *why);
/* Takes note of whether it is mounted. */
void filesystem_read_state(struct filesystem *fs, const void *super);

/* Whether its metadata reaches the disk in commits that the view can see. */
static inline bool filesystem_commits(const struct filesystem *fs)
{
    return fs->is_journalled && fs->journal;
}
/* How long the rest of a change may take to reach the disk, in ms. */
uint64_t filesystem_lag(const struct filesystem *fs);

/* An empty plan. It may add up to room bytes to the model. */
struct plan filesystem_plan(struct filesystem *fs, enum plan_source source,
                            size_t room, bool may_block);

/* Worker. Opens the journal that the model has mapped, afresh, and notes the
 * copies in it that have not been written in place. */
int filesystem_open_journal(struct filesystem *fs, size_t room,
                            struct storm_error *error);
void filesystem_drop_backlog(struct filesystem *fs);
void filesystem_note_copies(struct filesystem *fs,
                            const struct journal_commit *commit);
/* Follows a write to the journal's superblock. */
void filesystem_retire_commits(struct filesystem *fs);

static inline bool filesystem_is_followed(const struct filesystem *fs)
{
    return !fs->failure.code && !*fs->stale;
}

static inline const char *filesystem_name(const struct filesystem *fs)
{
    return fs->device.area->name;
}
