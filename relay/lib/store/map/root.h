/* The root: what a checkpoint gives the pool to keep in its superblock. */
#pragma once

#include "catalogue.h"
#include "store/space/space.h"

/* In blocks. All but churn are as of the last collection. */
struct tally {
    uint64_t mapped; /* Pointers to data; once, if versions share a position. */
    uint64_t stored; /* The places that they point to. */
    uint64_t nodes;
    uint64_t churn; /* Changed since then: at most so many are new garbage. */
};

struct root {
    uint64_t journal;  /* The id of the records that may follow. */
    uint64_t sequence; /* The last that the trees have. */
    bool has_suspects;
    struct tally tally;
    struct space_summary space;
};

/* Returns the length. */
size_t root_encode(uint8_t bytes[POOL_ROOT_SIZE], const struct root *root,
                   const struct catalogue *catalogue);
/* Reads the pool's. The catalogue's further pages are left unread. */
int root_decode(const struct pool *pool, struct root *root,
                struct catalogue *catalogue, struct storm_error *error);
