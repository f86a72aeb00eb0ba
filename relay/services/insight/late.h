/* Sends classes that are learnt after the data has passed. */
#pragma once

#include "mark.h"

/* Zeroes, but for disk, to begin with. */
struct late {
    struct storm_disk *disk;
    uint64_t sent;
    unsigned open;

    /* Kept back, in case a neighbour has the same mark. */
    uint64_t start, end;
    struct mark mark;

    storm_callback_fn *quiet;
    void *quiet_context;
};

/* Whether so many are open that late_add would drop the next. */
bool late_is_full(const struct late *late);
/* The range lies within the disk. Call late_flush before the turn ends. */
void late_add(struct late *late, uint64_t start, uint64_t end,
              struct mark mark);
void late_flush(struct late *late);
void late_quiesce(struct late *late, storm_callback_fn *done, void *context);
