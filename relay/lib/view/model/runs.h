/* Runs of blocks that have one use, and the map that finds them by block. */
#pragma once

#include "view/lookup.h"
#include "view/model/arena.h"

/* No run is longer, as no extent is. */
#define RUN_MAX 32768u

enum run_kind {
    /* These belong to an inode. */
    RUN_DATA, /* Of a regular file or a symbolic link. */
    RUN_DIRECTORY,
    RUN_PRIVATE,  /* Of a file that the file system keeps for itself. */
    RUN_EXTENTS,  /* A node of an extent tree. It has children. */
    RUN_INDIRECT, /* An indirect block. It has children. */
    RUN_XATTR,    /* Inodes may share one. */
    RUN_JOURNAL,  /* From here on, nothing else can claim the blocks. */

    /* These are where mkfs put them. */
    RUN_SUPER,
    RUN_DESCRIPTORS, /* logical counts the blocks of descriptors. */
    RUN_TABLE,       /* inode is the first that it holds. */
    RUN_FIXED,       /* Bitmaps, backups and reserves. */
};

struct run {
    uint64_t start;
    uint32_t length;
    uint32_t logical; /* The first block of the file that it holds or maps. */
    uint32_t inode;
    uint32_t next; /* In the list of its inode, or of the node above it. */
    union {
        uint32_t children; /* Of a node: the first of its list. */
        uint32_t digest;   /* Of the attributes in a RUN_XATTR. */
    };
    uint8_t kind;
    uint8_t level; /* Of a node: 1 if its children are content. */
    bool unwritten;
    bool hidden; /* Another run has its blocks: it is not in the map. */
};

struct run_bucket;

struct runs {
    struct arena arena;
    struct run_bucket *buckets; /* One for each RUN_MAX blocks. */
    size_t bucket_count;
    size_t mapped;
    struct lookup displaced; /* Hidden runs that may get their blocks back. */
    struct lookup sharers;   /* How many inodes have each RUN_XATTR block. */
};

void runs_init(struct runs *runs, uint64_t blocks);
void runs_clear(struct runs *runs);
size_t runs_memory(const struct runs *runs);

/* Returns the id of a copy of run. Of two that claim a block, the older is
 * hidden, unless it cannot be displaced; then *clashed is set. */
uint32_t runs_add(struct runs *runs, const struct run *run, bool *clashed);
void runs_remove(struct runs *runs, uint32_t id);
/* Shows the hidden runs whose blocks nothing else claims any more. */
void runs_reveal(struct runs *runs);

/* The first run in the map with a block from start up to end, or 0. */
uint32_t runs_find(const struct runs *runs, uint64_t start, uint64_t end);

/* NULL for 0. */
static inline struct run *run_at(const struct runs *runs, uint32_t id)
{
    return id ? arena_at(&runs->arena, id) : NULL;
}

static inline struct run *run_holding(const struct runs *runs, uint64_t block)
{
    return run_at(runs, runs_find(runs, block, block + 1));
}

static inline uint64_t run_end(const struct run *run)
{
    return run->start + run->length;
}

static inline bool run_is_node(const struct run *run)
{
    return run->kind == RUN_EXTENTS || run->kind == RUN_INDIRECT;
}

/* A shared block stays in the map when the inode that put it there lets go. */
static inline bool run_is_ownerless(const struct run *run)
{
    return run->kind == RUN_XATTR && !run->inode;
}

static inline bool run_is_content(const struct run *run)
{
    return run->kind <= RUN_PRIVATE || run->kind == RUN_JOURNAL;
}

static inline bool run_covers(const struct run *run, uint32_t logical)
{
    return run_is_content(run) && logical >= run->logical &&
           logical - run->logical < run->length;
}
