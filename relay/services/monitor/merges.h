/* Reads and writes as events: a file's first at once, then one a second. */
#pragma once

#include <sys/queue.h>

#include <storm/view.h>

#include "outlet.h"
#include "type.h"

#define MERGES_BUCKET_BITS 12

struct merges {
    struct storm_view *view;
    struct outlet *outlet;
    LIST_HEAD(merge_bucket, merge) buckets[1 << MERGES_BUCKET_BITS];
    TAILQ_HEAD(, merge) by_age; /* The oldest first. */
    size_t size;
    struct storm_timer *timer;
};

void merges_init(struct merges *merges, struct storm_view *view,
                 struct outlet *outlet);
/* name is the index of the file's name under which to report it. */
void merges_add(struct merges *merges, enum type type,
                const struct storm_access *access, size_t name);
/* Reports what is pending for a file, ahead of a change to it. */
void merges_flush_file(struct merges *merges, struct storm_file file);
void merges_flush(struct merges *merges);
/* Follows merges_flush. */
void merges_free(struct merges *merges);
