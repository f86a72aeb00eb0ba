/* Restores redundancy: scrubs when asked to, and moves the blocks of damaged
 * rows and of members that are gone or are to leave. */
#pragma once

#include "store/state.h"

/* For store_employ. */
void mender_run(void *store);
/* What the last store_verify has found so far. */
struct store_findings mender_verification(const struct store *store);
