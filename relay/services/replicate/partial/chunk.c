#include "chunk.h"

#include <stdlib.h>

#include "copy.h"

/* Questions to the view, between which the loop must have a turn. */
#define MAX_STEPS 2048
/* So that the parts of a chunk are on their way together. */
#define MAX_PIECE_BYTES MIB
#define PAGE_BYTES (4 * KIB)

static size_t length_of(struct span span)
{
    return span.end - span.offset;
}

static void add_piece(struct chunk *chunk, struct span piece)
{
    struct span *last = chunk->count ? &chunk->pieces[chunk->count - 1] : NULL;

    chunk->bytes += length_of(piece);
    if (last && last->end == piece.offset &&
        piece.end - last->offset <= MAX_PIECE_BYTES)
        last->end = piece.end;
    else
        chunk->pieces[chunk->count++] = piece;
}

uint64_t chunk_fill(struct chunk *chunk, struct choice *choice,
                    struct span span, size_t limit)
{
    for (unsigned steps = 0;
         steps < MAX_STEPS && span.offset < span.end && chunk->bytes < limit &&
         chunk->count < CHUNK_MAX_PIECES;
         steps++) {
        struct span piece = span;

        if (choice_wants(choice, &piece)) {
            piece.end = MIN(piece.end, piece.offset + MIN(limit - chunk->bytes,
                                                          MAX_PIECE_BYTES));
            if (choice_fetches(choice, &piece))
                add_piece(chunk, piece);
        }
        span.offset = piece.end;
    }
    return span.offset;
}

struct span chunk_span(const struct chunk *chunk)
{
    return (struct span){chunk->pieces[0].offset,
                         chunk->pieces[chunk->count - 1].end};
}

void chunk_clear(struct chunk *chunk)
{
    free(chunk->data);
    chunk->data = NULL;
    chunk->count = chunk->bytes = 0;
}

static struct storm_io *read_of(struct span piece, uint8_t **data)
{
    struct storm_io *io =
        storm_io_new(STORM_READ, piece.offset, length_of(piece), *data);

    *data += io->length;
    return io;
}

void chunk_read(struct chunk *chunk, struct partial *partial,
                const struct storm_io *tie, struct join *join)
{
    uint8_t *at = chunk->data = storm_allocate(chunk->bytes);

    for (size_t i = 0; i < chunk->count; i++)
        join_submit(join, partial->original, read_of(chunk->pieces[i], &at),
                    tie);
}

uint8_t *chunk_read_copy(const struct chunk *chunk, struct partial_copy *copy,
                         struct join *join)
{
    uint8_t *data = storm_allocate(chunk->bytes), *at = data;

    for (size_t i = 0; i < chunk->count; i++)
        partial_copy_submit(copy, read_of(chunk->pieces[i], &at), join);
    return data;
}

static bool differs(const struct chunk *chunk, const uint8_t *other, size_t at,
                    size_t end)
{
    return !other ||
           memcmp(chunk->data + at, other + at, MIN(PAGE_BYTES, end - at));
}

void chunk_visit(const struct chunk *chunk, const uint8_t *other,
                 chunk_visit_fn *visit, void *context)
{
    size_t at = 0;

    for (size_t i = 0; i < chunk->count; i++) {
        uint64_t shift = chunk->pieces[i].offset - at;
        size_t end = at + length_of(chunk->pieces[i]);

        while (at < end) {
            size_t first = at;

            while (at < end && differs(chunk, other, at, end))
                at = MIN(at + PAGE_BYTES, end);
            if (at > first)
                visit(context, (struct span){first + shift, at + shift},
                      chunk->data + first);
            else
                at = MIN(at + PAGE_BYTES, end);
        }
    }
}
