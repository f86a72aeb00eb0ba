/* A copy-on-write store: volumes and their snapshots, on a pool of members.
 * doc/source/contributor/store.rst says how it works, and why it is safe.
 *
 * All runs on the loop. "Fiber" marks what waits, and so needs a fiber.
 */
#pragma once

#include <storm/service.h>

#include "store/pool/pool.h"

#define STORE_MAX_SIZE (UINT64_C(1) << 52)
/* The first and the hidden volume included. */
#define STORE_MAX_VERSIONS 2048
#define STORE_MEMORY (UINT64_C(128) << 20)
#define STORE_NAME_SIZE 64
#define STORE_FIRST_VOLUME "main"

struct store;
struct store_volume;

/* ---- Sharing equal blocks (only with no parity, on one member) ---- */

/* Part of a write: one block, or a run of holes. */
struct store_piece {
    uint64_t block, count;
    const void *data; /* NULL for holes. */
    /* The checksum is that of data. The address is 0: a new place is wanted. */
    struct pointer pointer;
};

struct store_write {
    const struct storm_io *io;
    struct store_piece *pieces;
    size_t count;
};

/* None of these sees the hidden volume, and only seen may wait. Only sift is
 * required. Equal blocks that are in flight together are shared unasked. */
struct store_sharing {
    /* To share a block: ask store_may_share, then read it (pool_read, with
     * POOL_QUIET) and compare, then set the piece's address. End with
     * store_sifted, perhaps inside this call. If a sweep comes between sifting
     * and placing, the addresses are cleared and the write is sifted again. */
    void (*sift)(void *context, struct store_write *write);
    /* A block has been written to a new place. */
    void (*placed)(void *context, const struct pool_block *block);
    /* A read or STORM_CLASSIFY of so many blocks is about to succeed. */
    void (*passed)(void *context, const struct storm_io *io, uint64_t position,
                   uint64_t count);
    /* A mark has met this block, for the first time in its walk. It may wait a
     * while, but writes that lack room wait for the mark. */
    void (*seen)(void *context, struct pointer pointer);
    /* Places were freed. What is remembered of a block's content still holds
     * only if store_may_share says so now. */
    void (*swept)(void *context);
    void *context;
};

/* Whether the place is in use, and nothing is being written to it. It takes any
 * address, however stale or wild. */
bool store_may_share(const struct store *store, uint64_t address);
void store_sifted(struct store_write *write);
/* A position names a block of a version. It is never 0, and the next block has
 * the next. This takes any number, and gives the pointer that is there now. It
 * is null for a hole, and if the map there is not in memory. */
struct pointer store_peek(const struct store *store, uint64_t position);

/* ---- Making one ---- */

/* 0 is the default for each. Tests make them small. */
struct store_limits {
    uint64_t cached_nodes;  /* Of the map; 4 KiB each. */
    uint64_t log_entries;   /* A checkpoint comes at half of these, */
    uint64_t dirty_nodes;   /* or of these. Writes wait at the whole. */
    uint64_t reserve;       /* Rows; with no parity, blocks. */
    uint64_t least_garbage; /* Blocks that are worth work under load. */
    uint64_t discard_rows;  /* Members are discarded in runs of so many. */
    uint64_t batch_blocks;  /* Read or written at once in the background. */
    uint64_t idle_ms;       /* With no write for so long, the store is idle. */
};

struct store_config {
    const struct storm_stage *stage; /* For events. It may be NULL. */
    struct pool_config pool;
    uint64_t rebuild_rate; /* Bytes a second, to scrub and repair; 0: any. */
    /* Scales the defaults of the cache, the log and the pool's backlog, which
     * take up to STORE_MEMORY under load. 0 is that. */
    uint64_t memory;
    const struct storm_disk *ceiling; /* For store_fitting_size, or NULL. */
    struct store_sharing sharing;
    struct store_limits limits;
};

struct store *store_new(const struct store_config *config);
/* To add members to, and to ask about them. It is freed with the store. */
struct pool *store_pool(const struct store *store);
/* Before open or format, or after close. */
void store_free(struct store *store);

/* Fiber. Makes a store with one empty volume, and leaves it open. wanted and
 * flags are as for pool_format. A size of 0 is store_fitting_size. */
int store_format(struct store *store, const struct pool_shape *wanted,
                 uint64_t size, unsigned flags, struct storm_error *error);
/* Fiber. Replays the journal. Unless flags (of pool_open) say to read only, it
 * takes the store over and starts the work in the background. It may follow a
 * store_format that was refused. */
int store_open(struct store *store, unsigned flags, struct storm_error *error);
/* Fiber. Follows every format or open, failed or not, once no request is open.
 * Calls on other fibers are ended, and waited for. An error means only that the
 * next open must replay. */
int store_close(struct store *store, struct storm_error *error);
/* Fiber. In place of store_close: leaves every member blank. */
int store_erase(struct store *store, struct storm_error *error);

/* The most that a volume can hold and still be overwritten, were it alone in
 * the store, but no more than the ceiling's size. */
uint64_t store_fitting_size(const struct store *store);

/* ---- Requests ---- */

/* A volume, or a snapshot to read. It cannot be deleted while it is attached.
 * A name of NULL is the hidden volume, for the service's own use: it has
 * STORE_MAX_SIZE bytes, and is in no list or snapshot. */
int store_attach(struct store *store, const char *name,
                 struct store_volume **volume, struct storm_error *error);
/* Once none of its requests is open, and before store_free. */
void store_detach(struct store_volume *volume);
struct storm_geometry store_geometry(const struct store_volume *volume);

#define STORE_OPS (STORM_ALL_OPS | STORM_OP_BIT(STORM_CLASSIFY))

/* Takes any of STORE_OPS. With done NULL, io is one that the service received,
 * and is completed. Otherwise it is the caller's own, and done never runs
 * inside this call. A discard zeroes the whole blocks in its range. */
void store_submit(struct store_volume *volume, struct storm_io *io,
                  storm_done_fn *done, void *context);

/* ---- Versions ---- */

struct store_version {
    char name[STORE_NAME_SIZE];
    /* The snapshot that it descends from, and the version that it was made of.
     * Either may be empty. */
    char parent[STORE_NAME_SIZE], origin[STORE_NAME_SIZE];
    bool is_snapshot, is_attached;
    uint64_t serial; /* Later versions have higher ones. */
    uint64_t time;   /* When it was made, in seconds since 1970. */
    uint64_t size;
    uint64_t generation; /* How often it has been rolled back. */
};

/* Start with *cursor at 0. False past the last. They come in no order. */
bool store_next_version(const struct store *store, size_t *cursor,
                        struct store_version *version);
bool store_find_version(const struct store *store, const char *name,
                        struct store_version *version);

/* Fiber. Each takes one checkpoint, and is durable when it returns 0. One that
 * has been carried out already succeeds again. After an error of the members it
 * may or may not have taken effect: repeat it. After ENOSPC it has not. Names
 * are letters, digits and any of "._:-". */

/* It has every write that had ended before the call. */
int store_snapshot(struct store *store, const char *volume, const char *name,
                   struct storm_error *error);
int store_clone(struct store *store, const char *snapshot, const char *name,
                struct storm_error *error);
/* To any snapshot. The volume may be attached, and never shrinks. generation is
 * the one that it is to have, its next, so a repeat undoes no later write. */
int store_rollback(struct store *store, const char *volume,
                   const char *snapshot, uint64_t generation,
                   struct storm_error *error);
/* Any but the first volume. What descends from it loses nothing. */
int store_delete(struct store *store, const char *name,
                 struct storm_error *error);
int store_grow(struct store *store, const char *volume, uint64_t size,
               struct storm_error *error);

/* ---- Placement ---- */

/* block counts from the volume's start, in the pool's block_size. */
typedef void store_place_fn(void *context, uint64_t block,
                            struct pointer pointer);

/* Fiber. Shows the place of each stored block of a range, in order. visit may
 * wait. A block that is only in the journal so far has the address 0. */
int store_locate(struct store_volume *volume, uint64_t first, uint64_t count,
                 store_place_fn *visit, void *context,
                 struct storm_error *error);

/* ---- Upkeep ---- */

/* Fiber. Takes a checkpoint and collects garbage, so the figures are exact. */
int store_collect(struct store *store, struct storm_error *error);

struct store_findings {
    uint64_t checked_blocks;
    uint64_t damaged_blocks; /* They can be read, but lack redundancy. */
    uint64_t lost_blocks;    /* Of data or of the map: they cannot be read. */
    uint64_t stray_blocks;   /* In use, but taken to be free. */
};

struct store_loss {
    const char *version; /* One that has it; empty for the store's own. */
    uint64_t offset, length;
    bool is_map;
    int err;
};

typedef void store_loss_fn(void *context, const struct store_loss *loss);

/* Fiber. Reads all that is in use, parity too, and writes nothing. lost may be
 * NULL. It fails only if the store is closed meanwhile. */
int store_check(struct store *store, struct store_findings *findings,
                store_loss_fn *lost, void *context, struct storm_error *error);

/* Has the same done in the background, and the damage repaired. That has ended
 * when the status has verified >= *ticket. */
int store_verify(struct store *store, uint64_t *ticket,
                 struct storm_error *error);

/* ---- Status ---- */

struct store_counters { /* Since the open. */
    uint64_t checkpoints, collections;
    uint64_t moved_blocks, shared_blocks, discarded_rows;
    uint64_t replayed_records, torn_blocks, failed_reads;
};

struct store_status {
    /* Bytes before parity, and without the reserve. used has the map, and
     * garbage that is yet to be collected. */
    uint64_t capacity, used;
    /* As of the last collection. mapped counts what versions have in common
     * once. saved is the part of it that sharing made needless to store. */
    uint64_t mapped, saved;
    bool is_full;    /* A write has found no room, and nothing has changed. */
    bool is_starved; /* A write waits for a collection to make room. */
    /* Some free places pass for used: after an open, until a collection. */
    bool is_room_unknown;

    /* The code is 0 if there is none. The pool has its own: pool_condition. */
    struct storm_error trouble;

    bool is_checkpointing, is_collecting, is_moving, is_scrubbing;
    uint64_t bytes_to_move; /* To rebuild, repair or retire. */
    uint64_t verified;
    struct store_findings findings; /* Of the scrub under way, or the last. */
    uint64_t blocks_to_check;       /* Roughly, in all. */
    /* Of the last store_verify's own scrub. Its damaged blocks are at least
     * those of one that it had to wait for, which are mended by then. */
    struct store_findings verification;

    uint64_t versions, memory;
    struct store_counters counters;
};

void store_status(const struct store *store, struct store_status *status);
