/* A checkpoint under way: new trees, which nobody else sees yet. */
#pragma once

#include "store/space/scribe.h"
#include "store/state.h"

struct draft {
    struct catalogue catalogue;
    struct scribe scribe; /* It has the first error. */
    uint64_t stale_pages; /* A bit for each to be written, changed or not. */
};

/* Fiber. Merges the log, as it is at the call, into a copy of the catalogue.
 * The writes to left_out, which is one of the store's or NULL, are not. */
void draft_begin(struct draft *draft, struct store *store,
                 const struct version *left_out);
/* Unless a root may point to its blocks, their places are free again. */
void draft_end(struct draft *draft, bool may_be_used);
