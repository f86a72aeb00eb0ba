/* A set of ranges of the volume. One that is all zeroes is empty.
 *
 * Its memory is bounded: past SPANS_MAX ranges, it takes in the gaps between
 * the closest. So it may come to hold more than was added, but never less.
 */
#pragma once

#include "../base.h"

#define SPANS_MAX 131072

struct span {
    uint64_t offset, end;
};

struct spans {
    struct span *at;
    size_t first, count, room; /* Those before first have been taken. */
    bool is_jumbled;
};

static inline bool spans_are_empty(const struct spans *spans)
{
    return spans->first == spans->count;
}

void spans_add(struct spans *spans, struct span span);
void spans_add_all(struct spans *spans, const struct spans *more);
/* Leaves from empty. */
void spans_move(struct spans *spans, struct spans *from);
void spans_clear(struct spans *spans);

/* Puts them in order, with none touching another. */
void spans_tidy(struct spans *spans);
uint64_t spans_bytes(struct spans *spans);
/* The lowest range of a set that is not empty. */
struct span spans_first(struct spans *spans);
/* Takes away the part of the lowest range that lies before offset. */
void spans_take(struct spans *spans, uint64_t offset);

#define EACH_SPAN(span, spans)                                                 \
    for (const struct span *span =                                             \
             spans_are_empty(spans) ? NULL : (spans)->at + (spans)->first;     \
         span && span < (spans)->at + (spans)->count; span++)
