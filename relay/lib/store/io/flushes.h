/* Flushes, and the second half of a write with FUA. One flush of the pool is
 * open at a time, and serves all that were waiting when it began. */
#pragma once

#include "request.h"

/* Ends the request once every write that has ended is durable. */
void flushes_add(struct request *request);
void flushes_advance(struct store *store);
