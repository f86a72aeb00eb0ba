/* Copying one disk onto another, and then comparing the two in full.
 *
 * Each lane takes the next chunk as soon as it is done with its own, so reads
 * and writes overlap, in a fixed amount of memory.
 */
#pragma once

#include "core/disk.h"

#define COPY_LANES 8

struct copy_lane {
    struct copy *copy;
    uint64_t offset;
    size_t length;          /* 0 while the lane has no chunk. */
    uint8_t *wanted, *held; /* The chunk on the source and the destination. */
    unsigned open_requests;
    void (*then)(struct copy_lane *lane); /* Runs when those have ended. */
};

struct copy {
    /* The owner fills in these. The destination is no smaller than the source.
     * ended runs once, with no request open; error is NULL on success. */
    struct storm_disk *source, *destination;
    bool keeps_holes; /* Zeroes are not written where zeroes are read. */
    void (*ended)(struct copy *copy, const struct storm_error *error);

    /* Progress, in bytes. */
    enum {
        COPY_IDLE,
        COPY_COPYING,
        COPY_VERIFYING,
    } phase;
    uint64_t done, total;
    uint64_t checkpoint; /* All before this has been copied and flushed. */

    struct copy_lane lanes[COPY_LANES];
    uint64_t next;     /* Where the next chunk starts. */
    uint64_t flushing; /* The checkpoint that an open flush will earn, or 0. */
    struct storm_error error; /* The failure nearest to the start, if any, */
    uint64_t error_offset;    /* and where it is. */
};

/* checkpoint is 0, or one that an earlier copy reached. */
void copy_start(struct copy *copy, uint64_t checkpoint);
