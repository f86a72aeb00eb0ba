/* The blocks of a file system that are at hand, and the fetching of more. */
#pragma once

#include "view/disk/copies.h"
#include "view/disk/device.h"
#include "view/vector.h"

#define TOO_LARGE "it needs more memory than it may use"

struct stock {
    const struct device *device;
    struct copies *copies;
    uint32_t block_size;
    bool may_block; /* Whether this is a worker. */
    size_t limit;   /* The most bytes to fetch. */

    struct lookup blocks;
    VECTOR(uint64_t) wanted;
    VECTOR(void *) buffers;
    size_t fetched; /* Bytes. */
};

/* The data is only borrowed. */
void stock_put(struct stock *stock, uint64_t block, const void *data);
/* NULL unless the block was put, or wanted and then fetched. */
const uint8_t *stock_get(const struct stock *stock, uint64_t block);
void stock_want(struct stock *stock, uint64_t block);
/* Reads what is wanted, as of the last commit. -EAGAIN if that would block the
 * loop; -EFBIG past the limit. */
int stock_fetch(struct stock *stock, struct storm_error *error);
void stock_clear(struct stock *stock);
