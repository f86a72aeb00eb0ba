/* The writes of one turn go out together: their blocks, and one record. They
 * take effect in the order of the records, once both have been written. */
#pragma once

#include "request.h"

/* Some neighbouring pieces of one request. */
struct part {
    struct request *request;
    struct store_piece *pieces;
    size_t count;
};

/* What is to go into one batch. There is room for it. */
struct plan {
    struct journal_seat seat;
    VECTOR(struct part) parts;
    size_t pieces;
    size_t blocks;  /* The pieces that want a new place. */
    uint64_t nodes; /* The most that it adds to log.nodes. */
};

/* Takes over the plan's parts. */
void batch_send(struct store *store, const struct plan *plan);
/* Applies those that have ended, oldest first. Returns whether there were any.
 */
bool batches_apply(struct store *store);

/* Whether a request's blocks may share places with others. */
static inline bool is_shareable(const struct request *request)
{
    return request->store->config.sharing.sift &&
           request->volume != HIDDEN_VOLUME;
}
