/* Compares a copy with the landmarks of a record. */
#pragma once

#include <storm/service.h>

#include "record.h"

enum landmarks_verdict {
    LANDMARKS_MATCH, /* Or there was none to compare. */
    LANDMARKS_BLANK, /* They do not, and every place reads as zeroes. */
    LANDMARKS_DIFFER,
    LANDMARKS_UNREAD, /* A read failed. */
};

struct landmarks_result {
    enum landmarks_verdict verdict;
    size_t matched;
    uint64_t offset; /* Of the newest landmark that does not match. */
    int err;         /* For LANDMARKS_UNREAD. */
};

typedef void landmarks_done_fn(void *context,
                               const struct landmarks_result *result);

/* Leaves out those in skip, which may be NULL. record and skip are read only
 * during the call. Nothing may write to the copy until done, which never runs
 * inside the call. There is no deadline: reset a leg that hangs. */
void landmarks_check(const struct record *record, const struct regions *skip,
                     struct storm_disk *copy, landmarks_done_fn *done,
                     void *context);
