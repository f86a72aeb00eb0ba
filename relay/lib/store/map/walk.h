/* Goes through many trees at once, in the order of their blocks.
 *
 * Versions share a node only at the same level and position. So it is enough to
 * take the distinct pointers at each position, and nothing is seen twice. A
 * visitor may replace a pointer: then it changes in every version that has it,
 * and what was shared stays shared. */
#pragma once

#include "catalogue.h"

struct spot {
    struct pointer pointer;
    uint64_t first; /* The first block under it. */
    unsigned owner; /* One version that has it. */

    /* Above level 0: */
    struct node *node; /* NULL if it cannot be read; then err says why. */
    int err;
    bool is_altered; /* A child has moved, so the visitor must move this. */

    struct pointer moved; /* For the visitor to set. */
};

struct walk {
    struct store *store;
    struct version *versions;
    unsigned version_count;
    uint64_t next, end; /* The blocks that are left to do. */
    /* Sees some spots of one level, after all that is under them. */
    void (*visit)(struct walk *walk, unsigned level, struct spot *spots,
                  size_t count);
    /* Set by the visitor. The nodes above are still visited, and are so again
     * when the walk goes on. */
    bool is_paused;

    uint64_t start;   /* What next was, when this run began. */
    uint64_t held;    /* Nodes that are altered, or that a move would alter. */
    uint64_t nodes;   /* How many there have been. */
    uint64_t pace_at; /* Of them, when it last let the loop run. */
};

/* Fiber. Goes on until the end or a pause. The caller sees to it that the trees
 * are not freed. Between two runs they may be replaced by later ones. */
int walk_run(struct walk *walk, struct storm_error *error);
