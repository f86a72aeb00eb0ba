/* What a read has brought is known only afterwards. */
#pragma once

#include "processes.h"
#include "request.h"

/* Whether the running thread has gone to a disk since it was last asked. Most
 * reads do not, and this is all that they cost. */
bool reads_went_to_disk(struct tap *tap, uint64_t task);
/* In the address space of the process. */
void reads_done(struct tap *tap, const struct process *process,
                const struct request *request, uint64_t length);
/* Tells the relay, before the blocks pass it, that they are read for a copy. */
void reads_expect_copy(struct tap *tap);
