/* The lower half of a store: member disks as places for blocks, journal rings
 * and a superblock. It knows nothing of what those hold.
 *
 * The pool hides outages. It keeps each write until its member has flushed it,
 * and sends it again to one that may have lost its cache. So, while no more
 * members are lost than there is parity:
 *
 * - A write that has succeeded can be read, now and by the next opener. After a
 *   flush, or with FUA, that holds through a loss of power too.
 * - Nothing succeeds once another relay has opened the store.
 *
 * An error is final: there is nothing to try elsewhere. A write that failed may
 * still land, but not after a later one to the same place, and a flush that
 * succeeds covers it too.
 *
 * All runs on the loop. "Fiber" marks what waits, and so needs a fiber. No
 * callback runs inside the call that it answers.
 */
#pragma once

#include <storm/service.h>

#include "tag.h"

#define POOL_MAX_MEMBERS 128
#define POOL_MAX_PARITY 4
#define POOL_MAX_WIDTH 32 /* Of members, if there is parity. */
#define POOL_LAYOUTS 64   /* An id is from 1 to one less than this. */
#define POOL_NAME_SIZE 256
#define POOL_ID_SIZE 16
#define POOL_ROOT_SIZE 8192

/* ---- Pointers ---- */

/* A row is the same offset on each member of a layout, which is a set of
 * members. A slot is a member's number. No address is 0. */
struct pointer {
    uint64_t address;
    uint64_t checksum; /* pool_checksum of the block. */
};

static inline uint64_t address_of(unsigned layout, uint64_t row, unsigned slot)
{
    return row << 16 | layout << 8 | slot;
}

static inline uint64_t address_row(uint64_t address)
{
    return address >> 16;
}

static inline unsigned address_layout(uint64_t address)
{
    return address >> 8 & 0xff;
}

static inline unsigned address_slot(uint64_t address)
{
    return address & 0xff;
}

uint64_t pool_checksum(const void *data, size_t length);
/* For what carries its own checksum. It is another kind of CRC, or all such
 * blocks would have one and the same pool_checksum in a store below. */
uint64_t pool_seal(const void *data, size_t length);

/* ---- Making one ---- */

struct pool;
struct shelf;

enum member_state {
    MEMBER_FAILED,
    MEMBER_REBUILDING,
    MEMBER_IN_SYNC,
    MEMBER_RETIRED,
};

struct member_status {
    const char *name, *url, *reason; /* The last two may be empty. */
    enum member_state state;
    int slot; /* Or -1, if it is not in the store. */
    bool is_connected, is_retiring;
    uint64_t size;
    uint64_t reads, writes, damaged_blocks; /* Since the start. */
};

struct pool_config {
    uint64_t timeout_ms;  /* For a member that hangs, if parity covers it. */
    uint64_t patience_ms; /* For one that is needed. */
    /* Unflushed bytes at which the pool flushes by itself; 0 for the default.
     * At four times as many, writes wait for that. */
    uint64_t backlog;

    struct shelf *shelf;  /* Of a cache above, or NULL. */
    bool is_heeded_below; /* A service under its one disk uses classes. */

    /* These may be NULL, and run between open and close. changed: the
     * condition, the layout, the shape or the chores may be others. */
    storm_callback_fn *changed;
    void (*member_changed)(void *context, const struct member_status *status);
    void *context;
};

struct pool *pool_new(const struct pool_config *config);
/* In create. Takes the leg. Names are distinct and fit. */
void pool_add_leg(struct pool *pool, const char *name, struct storm_disk *leg);
/* In place of legs: one disk that sees to its own outages. */
void pool_add_disk(struct pool *pool, struct storm_disk *disk);
/* After those, and before open: this member is to be emptied, and to leave. */
void pool_retire(struct pool *pool, const char *name);
/* Before open or format, or after close. */
void pool_free(struct pool *pool);

/* ---- Opening and closing ---- */

struct pool_shape {
    uint32_t block_size; /* 4096 or 8192. */
    uint32_t parity;
    uint32_t ring_size; /* Bytes on each member. A multiple of 4096. */
    uint8_t id[POOL_ID_SIZE];
    uint8_t identity[32]; /* Of the first leg, at the format. */
    uint32_t sector_size; /* 512, or up to 4096 if a member needs it. */

    /* These can change. */
    uint64_t rows;    /* It only grows. */
    uint32_t slots;   /* Every slot is below this. It only grows. */
    uint32_t members; /* Present or not, but not those that are to leave. */
    bool can_discard; /* Some member can. */
};

enum pool_open_flag {
    POOL_READ_ONLY = 1 << 0, /* Write nothing; another relay may serve. */
    POOL_SALVAGE = 1 << 1,   /* Likewise, and do without a quorum. */
    POOL_FORCE = 1 << 2,     /* pool_format: overwrite what is there. */
    POOL_RESUME = 1 << 3,    /* pool_open: for a format above, not for use. */
    POOL_TO_ERASE = 1 << 4,  /* With POOL_SALVAGE: pool_erase is to follow. */
};

/* Fiber. Makes a new pool on all the members, and leaves it open. It counts as
 * a format that was cut short until the first pool_commit. Of wanted it takes
 * the first three fields; a ring_size of 0 is the default. Legs must be blank
 * (EEXIST; EALREADY for a store that none has opened since its format). A plain
 * disk is taken to be. */
int pool_format(struct pool *pool, const struct pool_shape *wanted,
                unsigned flags, struct storm_error *error);
/* Fiber. Finds the newest superblock. Unless it is to read only, it claims a
 * new term, waits out the last relay, and flushes what that left. It may follow
 * a pool_format that was refused. */
int pool_open(struct pool *pool, unsigned flags, struct storm_error *error);
/* From now on, no request waits for a member that is away. */
void pool_give_up(struct pool *pool);
/* Fiber. Follows every format or open, failed or not, once no request is open.
 * It writes no superblock. */
void pool_close(struct pool *pool);
/* Fiber. In place of the last commit: leaves every member blank. It may follow
 * an open with POOL_TO_ERASE, even one that failed with ENODATA: there is no
 * store, a format or erase was cut short, or too many members are missing. */
int pool_erase(struct pool *pool, struct storm_error *error);
/* Fails as that would before it writes: it must reach every member that
 * pool_retire has not named. */
int pool_check_erase(const struct pool *pool, struct storm_error *error);

/* After an open to read only: whether each member that was added is in it, and
 * nothing but a format has written to it. */
bool pool_is_unused(const struct pool *pool);
/* The pointer lasts as long as the pool. */
const struct pool_shape *pool_shape(const struct pool *pool);
/* What the last pool_commit was given, in this relay or an earlier one. */
const void *pool_root(const struct pool *pool, size_t *length);
/* Whether the commit that the open found was a last one. */
bool pool_was_clean(const struct pool *pool);
/* No other relay has had this term. It is 0 if none is claimed: the pool is to
 * read only, or too few members were there. In that case a term begins when
 * enough have come, and what was read at the open is still current then. */
uint64_t pool_term(const struct pool *pool);

/* Whether writes may be started. If not, why (which may be NULL) says so:
 * -EAGAIN: hold them until `changed`. Anything else: fail them so; that too may
 * pass, but for -ESTALE, when the relay is fenced and reads are to fail too. */
int pool_condition(const struct pool *pool, struct storm_error *why);

/* Whether what was current at that time of storm_now may be shown: no other
 * relay can have written before. -EAGAIN: that is not known yet; ask again. */
int pool_vouch(const struct pool *pool, uint64_t when);

/* Fiber, one at a time. Flushes, then makes root the durable one. is_last marks
 * a clean stop: the journal is empty, and nothing more is written. After an
 * error the next opener may find either root. A root must cover every record
 * that was written before the previous commit ended. */
int pool_commit(struct pool *pool, const void *root, size_t length,
                bool is_last, struct storm_error *error);

/* ---- Where blocks go ---- */

/* The layout for new rows. It is durable, and has live members only. A row that
 * was begun in an earlier one may still be written. With no parity it is always
 * 1, and its members change. */
unsigned pool_layout(const struct pool *pool);
/* How many blocks of data a row holds; 0 if there is no such layout. */
unsigned pool_width(const struct pool *pool, unsigned layout);
/* The slots of a row's data, in a fresh random order. Returns pool_width. */
unsigned pool_deal(struct pool *pool, unsigned layout, uint64_t row,
                   uint8_t slots[POOL_MAX_MEMBERS]);
/* Whether an address that was read from a member is a place for data. */
bool pool_has_address(const struct pool *pool, uint64_t address);
/* From the same strong source: a number below limit. */
uint32_t pool_random(struct pool *pool, uint32_t limit);

/* ---- Blocks ---- */

struct pool_block {
    struct pointer pointer;
    void *data;
    struct tag tag;

    /* A read sets these. -EBADMSG: all was read, and nothing matches the
     * checksum. -EIO: what it takes cannot be read. Also -ECANCELED. */
    int err;
    bool is_damaged; /* It was read, but its row should be written anew. */
};

enum pool_read_flag {
    /* Reads all of each row that is present, and checks the parity too. */
    POOL_WHOLE_ROWS = 1 << 0,
    /* Damage is no news, as in a replay or a repair: no member is blamed. */
    POOL_QUIET = 1 << 1,
    /* A cache may answer, above the pool or below. Other reads see members. */
    POOL_CACHED = 1 << 2,
};

/* err is the first of any block's. */
typedef void pool_done_fn(void *context, int err);

/* Neighbours on a member become one command. Every block is checked, and
 * reconstructed if need be. blocks is lent until done. If tie, which may be
 * NULL, is aborted, the read waits for no absent member. */
void pool_read(struct pool *pool, struct pool_block *blocks, size_t count,
               unsigned flags, const struct storm_io *tie, pool_done_fn *done,
               void *context);
/* Copies what it needs before it returns, and ignores checksums. With parity it
 * writes each row whole, with zeroes for blocks that are not given. flags is 0
 * or STORM_FUA. */
void pool_write(struct pool *pool, const struct pool_block *blocks,
                size_t count, unsigned flags, pool_done_fn *done,
                void *context);
/* Rows below this one may have been written by an earlier relay, after its last
 * commit. An erase must go so far. */
void pool_note_written(struct pool *pool, uint64_t end_row);
/* Covers the writes, to rings too, that have ended. Free if there are none. */
void pool_flush(struct pool *pool, pool_done_fn *done, void *context);
/* Gives rows back on every member. It never fails. Do not write to them before
 * it is done. */
void pool_discard(struct pool *pool, uint64_t row, uint64_t count,
                  pool_done_fn *done, void *context);

/* ---- Telling a cache ---- */

/* Whether the calls that follow have any effect. */
bool pool_has_listener(const struct pool *pool);
/* These have been written with success, and their places are still theirs. */
void pool_offer(struct pool *pool, const struct pool_block *blocks,
                size_t count);
/* A block and those in the next rows of its member have this tag now. */
void pool_retag(struct pool *pool, uint64_t address, uint64_t count,
                struct tag tag);
/* What these rows of a member hold is dead. */
void pool_forsake(struct pool *pool, unsigned slot, uint64_t row,
                  uint64_t count);

/* ---- Rings ---- */

struct ring_place {
    uint32_t slot;
    uint32_t offset; /* Whole sectors, as are lengths. Nothing wraps. */
};

/* The members whose rings may take a record now, in a fresh random order. There
 * are more than the parity, if pool_condition is 0. */
unsigned pool_deal_rings(struct pool *pool, uint8_t slots[POOL_MAX_MEMBERS]);
/* As pool_write. A record needs one place more than the parity. */
void pool_write_rings(struct pool *pool, const struct ring_place *places,
                      size_t count, const void *data, size_t length,
                      unsigned flags, pool_done_fn *done, void *context);

typedef void pool_ring_fn(void *context, unsigned slot, const uint8_t *ring);

/* Fiber. Shows each ring that can be read, with zeroes for bad sectors. Fails
 * if a record may be on none of those, unless this is a salvage. */
int pool_read_rings(struct pool *pool, pool_ring_fn *visit, void *context,
                    struct storm_error *error);

/* ---- What the pool needs of the store ---- */

/* Both kinds outlast a restart. */
struct pool_chores {
    uint64_t ticket;
    bool wants_moves; /* Of every block for which pool_must_move holds. */
    bool wants_scrub; /* Every live row read whole, and the damaged moved. */
};

struct pool_chores pool_chores(const struct pool *pool);
/* Its row has lost a shard for good, or it is on a member that is to leave. */
bool pool_must_move(const struct pool *pool, uint64_t address);
/* Give what pool_chores said before the work began, with a want cleared if that
 * was not done, or set if it was done unasked. The work is in a commit. */
void pool_chores_done(struct pool *pool, const struct pool_chores *done);
/* Frees the ids of other layouts. used has a bit for each that any pointer has:
 * in memory, in the journal, or under the durable root. */
void pool_keep_layouts(struct pool *pool, uint64_t used);

/* ---- Members ---- */

/* Those that were added, then those that only the superblock or pool_retire
 * names. False past the last. The texts last until the loop's next turn. */
bool pool_member(const struct pool *pool, size_t index,
                 struct member_status *status);
/* Lets in a member that holds other data, or has one that is in scrubbed. */
int pool_rebuild(struct pool *pool, const char *name,
                 struct storm_error *error);
/* A member has grown. */
void pool_notice_growth(struct pool *pool);
/* Whether the shape is about to have more rows. `changed` tells the end. */
bool pool_is_growing(const struct pool *pool);

struct pool_counters {
    uint64_t commits, reconstructed_blocks, resent_writes;
};

const struct pool_counters *pool_counters(const struct pool *pool);
