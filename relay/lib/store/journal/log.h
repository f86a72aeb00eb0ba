/* The writes since the last checkpoint, in memory: what the journal holds. A
 * read looks here before it looks in a tree. One that is all zeroes is empty.
 */
#pragma once

#include "store/map/tree.h"

/* One block, or a run of holes, which has neither an address nor a payload. */
struct entry {
    uint64_t block, count;
    struct pointer pointer;
    void *payload; /* A block that the next checkpoint is to place. */
    uint16_t volume;
    struct tag tag;
    bool is_weak; /* Its row is incomplete, so it is to be placed anew. */
    bool is_void; /* It failed. Its record may exist, so its place is kept. */
};

typedef VECTOR(struct entry) entry_vector;

struct log {
    entry_vector entries; /* In the journal's order. It owns their payloads. */
    size_t applied;       /* The rest are in flight, and not seen by reads. */

    /* Of the entries that are applied: */
    VECTOR(struct twig) index;
    uint64_t blocks;   /* How many they cover, repeats included. */
    uint64_t unplaced; /* How many have a payload, or are weak. */
    uint64_t nodes;    /* The most that merging them can write. */
};

/* The most that one entry adds to nodes. */
#define NODES_PER_ENTRY (3 * MAX_HEIGHT + 1)

static inline bool is_hole(const struct entry *entry)
{
    return !entry->pointer.address && !entry->payload;
}

/* Applies the next entries. */
void log_apply(struct log *log, size_t count);
/* The last that was applied to a block, or NULL. It lasts until log changes. */
const struct entry *log_find(const struct log *log, unsigned volume,
                             uint64_t block);
/* Whether any was applied to a block that is under one leaf with this. */
bool log_touches_leaf(const struct log *log, unsigned volume, uint64_t block);
/* Gives a block's last entry another tag. Returns whether there is one. */
bool log_retag(struct log *log, unsigned volume, uint64_t block,
               struct tag tag);
/* What the applied entries come to: in order of volume and block, with no
 * overlaps. The payloads are lent. */
entry_vector log_changes(const struct log *log);
/* Forgets the first entries, which were applied. */
void log_drop(struct log *log, size_t count);
size_t log_memory(const struct log *log);
void log_clear(struct log *log);
