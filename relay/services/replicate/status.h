/* What the service says of itself: events, and the answer to `status`. */
#pragma once

#include "partial/partial.h"
#include "volume.h"

/* Emits an event for each change since the last call. */
void status_advance(struct volume *volume);
void status_announce_witness(struct volume *volume,
                             const struct witness_status *witness);
/* partial is NULL unless its data path has started. */
void status_describe(struct volume *volume, struct partial *partial,
                     struct storm_report *report);
