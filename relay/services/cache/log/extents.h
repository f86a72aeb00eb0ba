/* A map of ranges of the volume, none overlapping, to what the log has of them.
 */
#pragma once

#include "store/base.h"

struct extent {
    uint64_t offset, length;
    uint64_t
        position; /* In the log: of a write's data, or else of the record. */
    uint8_t op, io_class;
    uint16_t hints;
};

/* One that is all zeroes is empty. */
struct extents {
    void *root;
};

typedef VECTOR(struct extent) extent_list;

static inline uint64_t extent_end(const struct extent *extent)
{
    return extent->offset + extent->length;
}

/* The part of it within a range. The length is 0 if there is none. */
struct extent extent_within(struct extent extent, uint64_t offset,
                            uint64_t end);

/* It replaces what it overlaps. */
void extents_put(struct extents *map, struct extent extent);
/* Adds to list, in order, what there is within a range. */
void extents_list(const struct extents *map, uint64_t offset, uint64_t end,
                  extent_list *list);
/* Removes what there is within a range from before a position in the log. */
void extents_retire(struct extents *map, uint64_t offset, uint64_t end,
                    uint64_t position);
void extents_clear(struct extents *map);
