/* The pages of the catalogue that are blocks. Both of these need a fiber. */
#pragma once

#include "catalogue.h"
#include "store/space/scribe.h"

/* Reads those of the store's that are yet to be read. */
int pages_read(struct store *store, struct storm_error *error);
/* Writes those that differ from the store's, or have a bit in stale. Returns
 * whether the catalogue is another, if only in the first page. */
bool pages_write(struct scribe *scribe, struct catalogue *catalogue,
                 uint64_t stale);
