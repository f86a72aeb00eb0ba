/* The blocks that the cache holds, by key: a page's number, or with a store
 * below, a place. Any may be forgotten at any time, and none is given out that
 * does not match the checksum in memory. */
#pragma once

#include "file.h"
#include "policy.h"
#include "shelf/shelf.h"

#define FILL_BUCKETS 4096

/* A block that is being fetched, to be kept when it comes. */
struct fill {
    uint64_t key;
    struct label label;
    bool is_listed; /* No longer, once it may be out of date. */
    LIST_ENTRY(fill) link;
};

/* A write, zero or discard that is open. */
struct change {
    uint64_t first, end;
    uint64_t losses;
    bool is_overlapped; /* By another, which may take effect before or after. */
    LIST_ENTRY(change) link;
};

enum disk_state {
    DISK_OK,
    DISK_FULL,
    DISK_FAILED,
};

struct tally {
    uint64_t hits, misses;
};

/* In blocks, but for the last. */
struct counters {
    struct tally by_class[CLASSES], by_share[SHARES];
    uint64_t joined, prefetched, prefetch_hits;
    uint64_t evicted, skipped, damaged;
    uint64_t purges;
};

struct blocks {
    /* The owner fills in these, and the first of the policy's. */
    const struct storm_stage *stage;
    uint64_t keep_free;
    uint32_t block_size;
    shelf_checksum_fn *checksum;
    bool is_by_place; /* Then readers know each block's checksum. */
    struct policy policy;

    bool is_on;
    struct table table;
    struct file *file;
    uint32_t limit; /* Below the capacity while the disk is full. */
    uint64_t losses;
    LIST_HEAD(, fill) fills[FILL_BUCKETS];
    size_t fill_count;
    LIST_HEAD(, change) changes;
    struct counters counters;
    uint64_t classified_at, classified; /* The keys of that millisecond. */

    enum disk_state state;
    struct storm_error trouble;
    uint64_t retry_at, quiet_until;
};

/* Takes fd, from claim_file. Until this, and after blocks_stop, the calls below
 * find nothing and keep nothing. */
void blocks_start(struct blocks *blocks, int fd, uint64_t size);
void blocks_stop(struct blocks *blocks, storm_callback_fn *done, void *context);
void blocks_free(struct blocks *blocks);
/* The most that it can come to. */
size_t blocks_memory(const struct blocks *blocks);

/* Whether a block that is offered now is likely to be kept. */
bool blocks_can_keep(const struct blocks *blocks);
/* checksum is only for a block by its place. */
void blocks_keep(struct blocks *blocks, uint64_t key, const void *data,
                 uint64_t checksum, struct label label);
/* Whether it holds the block, with the checksum of this data. */
bool blocks_has(const struct blocks *blocks, uint64_t key, const void *data);
void blocks_drop(struct blocks *blocks, uint32_t slot);
/* These two are for the keys from first to before end, and for their fills. */
void blocks_forget(struct blocks *blocks, uint64_t first, uint64_t end);
void blocks_classify(struct blocks *blocks, uint64_t first, uint64_t end,
                     struct label label);
/* Forgets everything if the storage may have lost writes since the last call.
 */
void blocks_heed_losses(struct blocks *blocks);

/* Forgets the change's keys. None of them is to be kept until it ends. */
void blocks_begin_change(struct blocks *blocks, struct change *change);
/* Returns whether the storage is known to hold what a good write has sent. */
bool blocks_end_change(struct blocks *blocks, struct change *change);
bool blocks_are_changing(const struct blocks *blocks, uint64_t first,
                         uint64_t end);

struct fill *blocks_find_fill(const struct blocks *blocks, uint64_t key);
void blocks_list_fill(struct blocks *blocks, struct fill *fill);
void blocks_unlist_fill(struct blocks *blocks, struct fill *fill);

/* The disk has failed a call, or could not be opened. */
void blocks_note_trouble(struct blocks *blocks,
                         const struct storm_error *trouble);
/* Drops a block that the file did not give back as it was. */
void blocks_note_damage(struct blocks *blocks, uint32_t slot);
