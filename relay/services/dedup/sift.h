/* Finds the blocks of a write that are stored already. The index only names
 * candidates: each is read, and compared byte for byte. */
#pragma once

#include "index/index.h"

struct sifter {
    struct store *store;
    struct index *index;

    /* Blocks, since the start. */
    uint64_t collisions; /* The candidate had the checksum, but other bytes. */
    uint64_t unsearched; /* A sample of their write had found nothing. */
    uint64_t skipped;    /* Their class kept them out of the index. */
    uint64_t retraced; /* The candidate was a block that had just been read. */
};

/* For store_config. The sifter is to be filled in before the store opens. */
struct store_sharing sifter_hooks(struct sifter *sifter);
