/* The cache, as a store below it reaches it: a shelf of blocks, by their place.
 *
 * Once a store has taken the shelf, the cache keeps nothing by offset, and
 * hands every request down, STORM_CLASSIFY too. So nothing is cached twice, the
 * store's map is cached, and versions that share a block share its copy.
 *
 * The shelf may forget any block at any time. All runs on the loop, from
 * shelf_begin until the store's quiesce is done.
 */
#pragma once

#include <storm/service.h>

struct shelf;

struct shelf_block {
    uint64_t place;    /* Any number below UINT64_MAX. */
    uint64_t checksum; /* No copy is given that has another. */
    void *data;
    uint32_t io_class;
    uint32_t hints; /* As a request's. They choose the share. */
    int err;        /* A read sets it. */
};

/* What a read did not find. It is the shelf's. */
struct shelf_fetch {
    struct shelf_read *read;
    struct shelf_block **blocks; /* Some of the read's, in their order. */
    size_t count;
};

/* It is the store's, and is lent with its blocks until done. */
struct shelf_read {
    struct shelf_block *blocks;
    size_t count;              /* At least 1. */
    const struct storm_io *io; /* The request that it serves, or NULL. */

    /* Read these from the members, check them, set each one's err, and call
     * shelf_fetched, but not inside this call. It may come inside shelf_read,
     * and more than once. Whoever wants the same blocks meanwhile waits for
     * this, and fetches for itself if this fails or its own io is aborted. */
    void (*fetch)(struct shelf_fetch *fetch);
    /* Never inside shelf_read. */
    void (*done)(struct shelf_read *read);
};

typedef uint64_t shelf_checksum_fn(const void *data, size_t length);

/* In create. The shelf of a cache above the stage. NULL if there is none, or a
 * store in between has it. */
struct shelf *shelf_take(const struct storm_stage *stage);
/* In format, open or assemble, before the other calls. block_size is 4096 or
 * 8192. It may be repeated until the cache opens, which is after the store. */
void shelf_begin(struct shelf *shelf, uint32_t block_size,
                 shelf_checksum_fn *checksum);

/* Not for what must see the members: a scrub, a check or a replay. */
void shelf_read(struct shelf *shelf, struct shelf_read *read);
void shelf_fetched(struct shelf *shelf, struct shelf_fetch *fetch);
/* Offers blocks that were written with success. It copies what it wants. */
void shelf_keep(struct shelf *shelf, const struct shelf_block *blocks,
                size_t count);
/* Due before a place is written, since two blocks can have one checksum. It
 * also covers a fetch that is under way. For a place that was freed or whose
 * block is dead, it makes room. */
void shelf_forget(struct shelf *shelf, uint64_t place);
/* Gives the block at a place another class and hints, if it is there. */
void shelf_classify(struct shelf *shelf, uint64_t place, uint32_t io_class,
                    uint32_t hints);

/* ---- Snapshots ---- */

typedef void shelf_paused_fn(void *context, int err);

/* In create. The shelf of a cache above the stage, whoever has it, or NULL. */
struct shelf *shelf_above(const struct storm_stage *stage);
/* Has the cache write back every write that has ended, and then calls done,
 * perhaps inside this call. After a success it writes back nothing more until
 * shelf_resume, so a snapshot in between is of one moment. */
void shelf_pause(struct shelf *shelf, shelf_paused_fn *done, void *context);
void shelf_resume(struct shelf *shelf);

/* ---- The cache's side ---- */

/* Each stands behind the call of its name. */
struct shelf_calls {
    void (*begin)(struct shelf *shelf, uint32_t block_size,
                  shelf_checksum_fn *checksum);
    void (*read)(struct shelf *shelf, struct shelf_read *read);
    void (*fetched)(struct shelf *shelf, struct shelf_fetch *fetch);
    void (*keep)(struct shelf *shelf, const struct shelf_block *blocks,
                 size_t count);
    void (*forget)(struct shelf *shelf, uint64_t place);
    void (*classify)(struct shelf *shelf, uint64_t place, uint32_t io_class,
                     uint32_t hints);
    void (*pause)(struct shelf *shelf, shelf_paused_fn *done, void *context);
    void (*resume)(struct shelf *shelf);
};

struct shelf {
    const struct shelf_calls *calls;
    bool is_taken;

    /* The rest is shelf.c's. */
    const struct storm_disk *backend; /* It tells one stack from another. */
    struct shelf *next;
};

/* In create, which runs from the top of a stack down; and in destroy. */
void shelf_offer(struct shelf *shelf, const struct storm_stage *stage);
void shelf_withdraw(struct shelf *shelf);
