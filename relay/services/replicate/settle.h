/* Now and then flushes the copies, and records what that has made certain: less
 * intent, the progress of rebuilds, and new landmarks. */
#pragma once

#include "volume.h"

void settle_advance(struct volume *volume);
/* For a clean stop. Returns true once all that can be is flushed and committed;
 * *ticket is then that commit. */
bool settle_finally(struct volume *volume, uint64_t *ticket);
