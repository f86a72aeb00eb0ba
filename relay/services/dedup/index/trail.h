/* The fingerprints of blocks that were just read, for the copy that follows.
 *
 * The read has brought them into memory already, in the leaves of the map. So
 * this keeps only landmarks: where a few of them are. A write that has one of
 * those is laid beside the map, and its other blocks are found there. */
#pragma once

#include "recent.h"
#include "store/store.h"

struct trail {
    struct recent landmarks; /* Each has a position in place of an address. */
    bool is_trodden;         /* There are any. */
    uint64_t shift; /* From the last write's blocks to their source, or 0. */
};
