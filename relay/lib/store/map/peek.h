/* What memory alone knows of the map. It is for hints, so it never waits. */
#pragma once

#include "store/state.h"

static inline uint64_t position_of(unsigned volume, uint64_t block)
{
    return (volume + UINT64_C(1)) * MAX_BLOCKS + block;
}

/* Whether store_peek may know any block that is under one leaf with this. */
bool peek_knows_leaf(const struct store *store, unsigned volume,
                     uint64_t block);

/* Tells which blocks under one leaf of a version's tree a snapshot has. */
struct ancestry {
    bool is_all_base;
    const struct node *leaf; /* Or else the snapshot's, if it has one. */
};

/* The result lasts until the caller returns. pin is the caller's. */
struct ancestry peek_ancestry(struct store *store, unsigned volume,
                              uint64_t block, unsigned pin);

/* The tag of a block under that leaf, to which the tree has this pointer. */
static inline struct tag tag_by_ancestry(const struct ancestry *ancestry,
                                         struct tag tag, uint64_t block,
                                         struct pointer pointer)
{
    if (ancestry->is_all_base ||
        (ancestry->leaf &&
         same_pointer(ancestry->leaf->children[child_index(1, block)],
                      pointer)))
        tag.hints |= STORM_HINT_BASE;
    return tag;
}
