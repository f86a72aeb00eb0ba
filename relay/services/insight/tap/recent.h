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

struct recent {
    struct recent_entry *entries; /* A ring, by serial number. */
    uint64_t *chains;             /* The serial number of each one's latest. */
    unsigned bits;
    uint64_t latest;
    uint64_t multiplier; /* Secret, so that nobody can fill one chain. */
};

/* It keeps 2 to the power of bits. */
void recent_init(struct recent *recent, unsigned bits);
void recent_free(struct recent *recent);

/* A checksum may be there several times. These two find the latest. */
void recent_add(struct recent *recent, uint64_t sum, struct note note);
bool recent_find(struct recent *recent, uint64_t sum, struct note *note);
bool recent_take(struct recent *recent, uint64_t sum, struct note *note);
