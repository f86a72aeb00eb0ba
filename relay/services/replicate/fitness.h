/* Whether a disk can be a copy at all. */
#pragma once

#include "volume.h"

/* For a copy that is connected: whether its LUN is large enough, writable, and
 * not that of a member with a better right to it. The message starts "it". */
int fitness_check(const struct copy *copy, uint64_t size, uint32_t block_size,
                  struct storm_error *error);

/* result is 1 if all that was read is zero, 0 if not, or an error. */
typedef void blank_done_fn(void *context, struct copy *copy, int result);
/* Reads the first and last 16 MiB of a stranger, or the first 32 MiB of what a
 * member has not missed, of which there must be some. done never runs inside
 * the call. */
void fitness_check_blank(struct copy *copy, blank_done_fn *done, void *context);
