/* What n of N captured members reveal, on average over every choice of them. */
#pragma once

#include "store/base.h"
#include "store/pool/pool.h"

/* The model gives a longer file under 1e-13, unless all members are taken. */
#define LONGEST_FILE 4096

struct heap {
    uint64_t files, bytes;
};

struct spread {
    unsigned members, parity;
    uint64_t blocks[POOL_MAX_MEMBERS]; /* By slot. */
    struct heap all;
    struct heap on[POOL_MAX_MEMBERS + 1]; /* Those on so many members. */
    struct heap of[LONGEST_FILE + 1];     /* Those of so many blocks. */
};

/* Of all the files, and of their bytes, the parts that leak in whole files. */
struct shares {
    double files, bytes;
};

/* From where the files lie. */
struct shares odds_measured(const struct spread *spread, unsigned captured);
/* From their sizes: a file of k blocks leaks with the probability (n/N)^k. */
struct shares odds_modelled(const struct spread *spread, unsigned captured);
/* The share of the blocks that leaks, and the most that any such members do. */
double odds_of_block(const struct spread *spread, unsigned captured);
double odds_of_block_at_worst(const struct spread *spread, unsigned captured);
