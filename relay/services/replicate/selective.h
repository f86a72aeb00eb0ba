/* With only=: ties partial/, which has the data path, to the copies' states.
 *
 * The original is the one current copy. Every other is behind, or "rebuilding"
 * for as long as partial/ has it. Its `missed` is everything if it may be
 * overwritten; any less counts for nothing. */
#pragma once

#include "founding.h"
#include "partial/partial.h"
#include "volume.h"

struct selective {
    struct volume *volume;
    struct partial *partial;
    uint64_t joined[RECORD_COPIES]; /* The epoch in which it did, or 0. */
    STAILQ_HEAD(, waiter) waiters;  /* For commits, oldest first. */
    bool is_started;
    outcome_fn *opened;
    void *context;
};

int selective_create(struct selective *selective, struct volume *volume,
                     struct storm_error *error);
void selective_destroy(struct selective *selective);

/* The original is trusted. Holds it against the copies, records all of those as
 * partial, and starts the data path. */
void selective_open(struct selective *selective, outcome_fn *done,
                    void *context);
void selective_submit(struct selective *selective, struct storm_io *io);
void selective_advance(struct selective *selective);
