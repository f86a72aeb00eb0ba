/* Restores redundancy: scrubs when asked to, and moves the blocks of damaged
 * rows and of members that are gone or are to leave. */
#pragma once

/* For store_employ. */
void mender_run(void *store);
