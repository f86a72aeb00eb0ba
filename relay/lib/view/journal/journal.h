/* Follows the jbd2 journal of an ext3 or ext4 file system: takes the writes to
 * the journal, and gives back what they commit.
 *
 * Offsets count from the start of the journal's file. A journal belongs to one
 * thread at a time, which may block, except where a declaration says so.
 */
#pragma once

#include <storm/service.h>

struct journal;

struct journal_source {
    uint32_t block_size; /* The file system's. */
    uint64_t size;       /* Of the journal's file, in bytes. */
    /* The most content to keep in memory. The rest is read when needed. */
    size_t budget;
    /* Reads whole blocks of the journal's file. */
    int (*read)(void *context, uint64_t offset, void *data, size_t length,
                struct storm_error *error);
    void *context;
};

/* The new content of one block of the file system. */
struct journal_block {
    uint64_t number;   /* As the guest wrote it: it may be out of range. */
    const void *data;  /* NULL past the budget: use journal_read. */
    uint32_t position; /* In the journal, in blocks. */
    bool escaped;
};

enum journal_record_kind {
    JOURNAL_ADD_RANGE = 1, /* inode, logical, length, physical, unwritten */
    JOURNAL_DELETE_RANGE,  /* inode, logical, length */
    JOURNAL_CREATE,        /* inode, parent, and the name in data */
    JOURNAL_LINK,          /* The same. */
    JOURNAL_UNLINK,        /* The same. */
    JOURNAL_INODE,         /* inode, and the start of its disk form in data */
};

/* One step of a fast commit. */
struct journal_record {
    enum journal_record_kind kind;
    uint32_t inode, parent;
    uint32_t logical, length; /* In blocks. */
    uint64_t physical;
    bool unwritten;
    const uint8_t *data;
    size_t size;
};

/* A full commit has blocks and revokes. A fast commit has records, and the
 * sequence of the full commit that will repeat and replace it. */
struct journal_commit {
    uint32_t sequence;
    bool fast;
    /* In order of number, each once, and none that this commit revokes. */
    struct journal_block *blocks;
    size_t block_count;
    /* Blocks whose copies in earlier commits no longer count. */
    uint64_t *revoked;
    size_t revoked_count;
    struct journal_record *records;
    size_t record_count;
};

/* Reads the journal's superblock. Until the first journal_write, journal_next
 * gives the commits that the disk holds and nobody has replayed. */
int journal_open(const struct journal_source *source, struct journal **journal,
                 struct storm_error *error);
void journal_close(struct journal *journal);

/* Any thread, and quick. False if this write cannot complete a commit. To see
 * commits before they reach the disk, keep the other writes back until
 * journal_write and journal_next have been called for them. */
bool journal_may_commit(const struct journal *journal, uint64_t offset,
                        const void *data, size_t length);

/* Any thread. Whether commits are asynchronous, which rules out data=ordered.
 */
bool journal_is_async(const struct journal *journal);

/* Takes a write of whole sectors, before or after it reaches the disk. With no
 * data, the range was zeroed or discarded. Never reads. */
void journal_write(struct journal *journal, uint64_t offset, const void *data,
                   size_t length);

/* Sets *commit to the next commit, or to NULL if no more is complete. Call it
 * until then, after journal_open and after each write that may commit.
 *
 * If a read fails with EAGAIN, so does this, and it may be repeated. Any other
 * error means that commits were missed or are damaged. The journal is then of
 * no more use: open it again, and read the file system afresh. */
int journal_next(struct journal *journal, struct journal_commit **commit,
                 struct storm_error *error);
/* Any thread. A commit may outlive its journal. */
void journal_commit_free(struct journal_commit *commit);

/* Copies a block's content. One with no data comes from the disk, which has it
 * until the guest has written the block in place and reused the log. */
int journal_read(struct journal *journal, const struct journal_block *block,
                 void *data, struct storm_error *error);

/* The number of the next full commit. */
uint32_t journal_sequence(const struct journal *journal);

/* Whether every commit up to this one has been written in place or revoked, as
 * the journal's superblock tells. Copies of its blocks can then be dropped. */
bool journal_retired(const struct journal *journal, uint32_t sequence);
