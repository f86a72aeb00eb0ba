/* The ranges in which a verify has found copies to differ. */
#pragma once

#include "volume.h"

#define MAX_DIFFERENCES 65536

struct difference {
    uint64_t offset, length;
    uint32_t copies;
};

/* All zeroes is the empty list. */
struct differences {
    struct difference *ranges;
    size_t count;
    size_t announced; /* Those that have had their event. */
};

/* In order of offset. Returns false if there is no room. */
bool differences_add(struct differences *list, struct difference range);
/* Emits an event for each range that ends before offset, and so cannot grow. */
void differences_announce(struct differences *list, struct volume *volume,
                          uint64_t offset);
/* Adds a page: `ranges` that start at offset or later, and `next`. */
void differences_report(const struct differences *list, struct volume *volume,
                        uint64_t offset, struct storm_report *report);
void differences_clear(struct differences *list);
