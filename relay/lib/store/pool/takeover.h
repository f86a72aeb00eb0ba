/* Becoming the one relay that writes. */
#pragma once

#include "state.h"

/* Fiber. Follows a load. If there are too few members for a writer, it succeeds
 * with no term. */
int takeover(struct pool *pool, struct storm_error *error);
/* Fiber. The members have the claim: makes the first superblock durable. */
int takeover_finish(struct pool *pool, struct storm_error *error);
/* Takes over later, once the members that were lacking have come. */
void takeover_advance(struct pool *pool);
/* Fiber. Waits until the holders of seats are live, or have failed. */
void takeover_await_members(struct pool *pool);
