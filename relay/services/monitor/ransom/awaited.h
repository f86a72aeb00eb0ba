/* Judges the content of successors that were still empty when their originals
 * went, once it has been written. */
#pragma once

#include "detector.h"

struct awaited {
    struct detector *detector;
    struct arrived *queue; /* The files that have content now. */
    size_t count, next, open;
};

/* Looks for such content. Does nothing while the last search goes on. */
void awaited_check(struct awaited *awaited);
