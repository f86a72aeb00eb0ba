/* The map of a volume or snapshot is a radix tree, whose nodes never change.
 * Level 0 is the data, and level 1 the leaves. A null pointer is a hole. */
#pragma once

#include "store/base.h"
#include "store/pool/pool.h"

#define FANOUT_BITS 8
#define FANOUT (1u << FANOUT_BITS)
#define MAX_HEIGHT 5
#define BLOCK_BITS (MAX_HEIGHT * FANOUT_BITS)
#define MAX_BLOCKS (UINT64_C(1) << BLOCK_BITS)

#define POINTER_SIZE 16
#define NODE_SIZE (FANOUT * POINTER_SIZE)

struct node {
    struct pointer children[FANOUT];
};

struct tree {
    struct pointer root;
    uint64_t height; /* The root's level. All past its span is holes. */
};

/* How many blocks lie under a pointer to this level. */
static inline uint64_t span_of(unsigned level)
{
    return UINT64_C(1) << level * FANOUT_BITS;
}

/* Which child of a node at this level leads to the block. */
static inline unsigned child_index(unsigned level, uint64_t block)
{
    return block >> (level - 1) * FANOUT_BITS & (FANOUT - 1);
}

static inline bool same_pointer(struct pointer a, struct pointer b)
{
    return a.address == b.address && a.checksum == b.checksum;
}

static inline void put_pointer(uint8_t *at, struct pointer pointer)
{
    put_le64(at, pointer.address);
    put_le64(at + 8, pointer.checksum);
}

static inline struct pointer get_pointer(const uint8_t *at)
{
    return (struct pointer){le64(at), le64(at + 8)};
}

/* For one that was read from a member. */
static inline bool is_valid_pointer(const struct pool *pool,
                                    struct pointer pointer)
{
    return pointer.address ? pool_has_address(pool, pointer.address)
                           : !pointer.checksum;
}
