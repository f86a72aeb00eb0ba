/* io_uring. Requests and results lie in rings that the kernel shares with the
 * program; the tap reads them there. */
#pragma once

#include <stddef.h>

#include "call.h"

#define RING_SLOTS 64

/* One with transfers under way. */
struct ring {
    uint64_t context; /* The kernel's record of it. */
    uint64_t space;
    uint32_t results_seen;
};

struct rings {
    struct ring busy[RING_SLOTS];
    size_t count;
};

bool uring_enter(struct tap *tap, const struct call *call);
/* Looks for results in the rings of the running address space. */
void uring_collect(struct tap *tap);
