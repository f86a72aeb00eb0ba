/* Makes a first record, for --format and --choose: one copy is current, and all
 * the others have missed everything. */
#pragma once

#include "volume.h"

/* error is NULL for success. */
typedef void outcome_fn(void *context, const struct storm_error *error);

/* The records have been read, and the legs have had time to connect. Nothing
 * is written to a copy. done may run inside the call. */
void found_by_format(struct volume *volume, outcome_fn *done, void *context);
void found_by_choice(struct volume *volume, outcome_fn *done, void *context);
