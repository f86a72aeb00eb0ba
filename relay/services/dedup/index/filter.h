/* A Bloom filter, with all the bits of a key in one word. One that is all
 * zeroes takes no memory, and lets every key pass. */
#pragma once

#include "hint.h"

/* At this size about one absent key in 2,000 passes. More is of no use. */
#define FILTER_BYTES_PER_KEY 4

struct filter {
    uint64_t *words;
    uint64_t bytes;
    unsigned probes;
};

/* Takes at most so many bytes, for about so many keys. */
void filter_init(struct filter *filter, uint64_t bytes, uint64_t keys);
void filter_add(struct filter *filter, uint64_t key);
bool filter_passes(const struct filter *filter, uint64_t key);
void filter_prefetch(const struct filter *filter, uint64_t key);
void filter_clear(struct filter *filter);
