/* Which block is in which slot of the file. Slots count from 1; 0 is none. */
#pragma once

#include "store/base.h"

struct entry {
    uint64_t key, checksum;
    uint32_t serial; /* Another for each block that comes; 0 while free. */
    uint32_t chain;  /* The next in its bucket, or the next free slot. */
    uint32_t staged; /* From file_stage, until the file has the block. */

    /* These are the policy's. */
    uint32_t newer, older;
    uint8_t io_class, share, queue;
    uint64_t used;
};

struct table {
    struct entry *entries;
    uint32_t *buckets;
    uint32_t capacity, count;
    uint32_t highest; /* No later slot has been used. */
    uint32_t free, serial;
};

/* A number below limit, from all the bits of key. */
static inline uint32_t scatter(uint64_t key, uint32_t limit)
{
    return (key * UINT64_C(0x9e3779b97f4a7c15) >> 32) * limit >> 32;
}

/* Zeroes that take memory only once they are used. */
void *reserve(size_t count, size_t size);

void table_init(struct table *table, uint32_t capacity);
void table_free(struct table *table);
uint32_t table_find(const struct table *table, uint64_t key);
/* There is room, and the key is new. It takes the slot that was freed last. */
uint32_t table_add(struct table *table, uint64_t key);
void table_remove(struct table *table, uint32_t slot);
