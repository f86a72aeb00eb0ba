/* A clean stop: ends what is under way, and leaves a record with no intent, so
 * that the next relay has nothing to reconcile. */
#pragma once

#include "volume.h"

struct stopping {
    struct volume *volume;
    bool owes_settling, is_closing;
    uint64_t deadline, ticket;
    storm_callback_fn *done;
    void *context;
};

void stopping_start(struct stopping *stopping, struct volume *volume,
                    storm_callback_fn *done, void *context);
/* is_busy says that some other part still has work of its own open. */
void stopping_advance(struct stopping *stopping, bool is_busy);
