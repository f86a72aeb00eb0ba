/* The latest so many checksums, each with a note. The oldest make way. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What is known of a chunk. */
struct note {
    uint64_t sector : 52;
    uint64_t sectors : 4;
    uint64_t io_class : 6;
    uint64_t is_write : 1;
};

struct sums {
    struct sum_entry *entries; /* A ring, by serial number. */
    uint64_t *chains;          /* The serial number of each one's latest. */
    unsigned bits;
    uint64_t latest;
    uint64_t multiplier; /* Secret, so that nobody can fill one chain. */
};

/* It keeps 2 to the power of bits. */
void sums_init(struct sums *sums, unsigned bits);
void sums_free(struct sums *sums);

/* A checksum may be there several times. These two find the latest. */
void sums_add(struct sums *sums, uint64_t sum, struct note note);
bool sums_find(struct sums *sums, uint64_t sum, struct note *note);
bool sums_take(struct sums *sums, uint64_t sum, struct note *note);
/* Says that it will be looked for soon. The tables are larger than caches. */
void sums_prefetch(const struct sums *sums, uint64_t sum);
