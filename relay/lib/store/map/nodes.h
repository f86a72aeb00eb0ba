/* Reading and writing nodes, through a cache. A node is known by its pointer,
 * checksum and all, so nothing in the cache is ever out of date. */
#pragma once

#include "tree.h"

struct scribe;
struct store;

struct node_cache {
    LIST_HEAD(node_bucket, cached_node) * buckets;
    unsigned bucket_bits;
    TAILQ_HEAD(, cached_node) idle; /* The least recently used first. */
    uint64_t idle_count, limit;
};

void cache_init(struct node_cache *cache, uint64_t limit);
size_t cache_memory(const struct node_cache *cache);
/* Once no node is being read. */
void cache_clear(struct node_cache *cache);

/* A way down a tree, towards a block. */
struct seek {
    uint64_t block;
    unsigned goal;    /* The level of the node that is wanted. */
    unsigned pin;     /* The seeker's, from store_pin. */
    bool reads_ahead; /* The leaves that follow will be wanted too. */
    void (*found)(struct seek *seek);

    /* The result. The node is NULL in a hole, and lasts only until the seeker
     * returns to its caller. */
    const struct node *node;
    int err;

    struct pointer pointer; /* How far it has got. */
    unsigned level;
    bool is_waiting;
    LIST_ENTRY(seek) link;
};

/* True if the result is there. Otherwise found is called later. */
bool nodes_seek(struct store *store, struct tree tree, struct seek *seek);
/* For one that is waiting. */
void nodes_cancel_seek(struct seek *seek);

/* The leaf over a block, if the way to it is in the cache. Otherwise NULL, and
 * absent is the first node that is not there, or null in a hole. */
const struct node *nodes_peek(const struct node_cache *cache, struct tree tree,
                              uint64_t block, struct pointer *absent);
/* Has a node brought into the cache. pin is the caller's. */
void nodes_prefetch(struct store *store, struct pointer pointer, unsigned pin);

/* Fiber. Each data is a struct node. Sets each err. What it has to read from
 * the pool, with these flags, stays out of the cache. */
void nodes_read(struct store *store, struct pool_block *nodes, size_t count,
                unsigned flags);
/* Fiber. A node with no children is not written: its pointer is null. */
struct pointer nodes_write(struct scribe *scribe, const struct node *node);
