#include "spans.h"

#include <stdlib.h>

#define FIRST_ROOM 4

static int by_offset(const void *a, const void *b)
{
    const struct span *x = a, *y = b;

    return (x->offset > y->offset) - (x->offset < y->offset);
}

/* Joins those that are at most gap apart, and moves all to the front. */
static void pack(struct spans *spans, uint64_t gap)
{
    size_t count = 0;

    if (spans->is_jumbled)
        qsort(spans->at + spans->first, spans->count - spans->first,
              sizeof *spans->at, by_offset);
    EACH_SPAN(span, spans) {
        if (count && span->offset <= spans->at[count - 1].end + gap)
            spans->at[count - 1].end = MAX(spans->at[count - 1].end, span->end);
        else
            spans->at[count++] = *span;
    }
    spans->first = 0;
    spans->count = count;
    spans->is_jumbled = false;
}

/* Leaves half of the room free, so that sorting is rare. */
static void make_room(struct spans *spans)
{
    pack(spans, 0);
    for (uint64_t gap = 4 * KIB; spans->count > SPANS_MAX / 2; gap *= 2)
        pack(spans, gap);
    if (spans->room && spans->count <= spans->room / 2)
        return;
    spans->room = MAX(2 * spans->room, FIRST_ROOM);

    struct span *at = storm_allocate(spans->room * sizeof *at);

    if (spans->count)
        memcpy(at, spans->at, spans->count * sizeof *at);
    free(spans->at);
    spans->at = at;
}

void spans_add(struct spans *spans, struct span span)
{
    if (span.offset >= span.end)
        return;
    if (spans->count == spans->room)
        make_room(spans);
    if (!spans_are_empty(spans)) {
        struct span *last = &spans->at[spans->count - 1];

        if (last->offset <= span.offset && span.offset <= last->end) {
            last->end = MAX(last->end, span.end);
            return;
        }
        spans->is_jumbled |= span.offset < last->offset;
    }
    spans->at[spans->count++] = span;
}

void spans_add_all(struct spans *spans, const struct spans *more)
{
    EACH_SPAN(span, more)
        spans_add(spans, *span);
}

void spans_move(struct spans *spans, struct spans *from)
{
    spans_add_all(spans, from);
    spans_clear(from);
}

void spans_clear(struct spans *spans)
{
    free(spans->at);
    *spans = (struct spans){0};
}

void spans_tidy(struct spans *spans)
{
    if (spans->is_jumbled)
        pack(spans, 0);
}

uint64_t spans_bytes(struct spans *spans)
{
    uint64_t bytes = 0;

    spans_tidy(spans);
    EACH_SPAN(span, spans)
        bytes += span->end - span->offset;
    return bytes;
}

struct span spans_first(struct spans *spans)
{
    spans_tidy(spans);
    return spans->at[spans->first];
}

void spans_take(struct spans *spans, uint64_t offset)
{
    if (offset >= spans_first(spans).end)
        spans->first++;
    else
        spans->at[spans->first].offset = offset;
}
