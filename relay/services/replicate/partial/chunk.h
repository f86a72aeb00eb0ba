/* Some wanted pieces of the volume, and their bytes side by side in memory. */
#pragma once

#include "state.h"

#define CHUNK_MAX_PIECES 128

struct chunk {
    struct span pieces[CHUNK_MAX_PIECES];
    size_t count;
    size_t bytes;
    uint8_t *data; /* The original's. */
};

/* Adds what is to be fetched of a span, until the chunk has limit bytes or is
 * full, or that has taken long enough. Returns how far it has come. */
uint64_t chunk_fill(struct chunk *chunk, struct choice *choice,
                    struct span span, size_t limit);
/* From its first piece to its last. */
struct span chunk_span(const struct chunk *chunk);
/* Leaves it empty. */
void chunk_clear(struct chunk *chunk);

/* tie may be NULL. */
void chunk_read(struct chunk *chunk, struct partial *partial,
                const struct storm_io *tie, struct join *join);
/* Returns the buffer that it reads to. Free it. */
uint8_t *chunk_read_copy(const struct chunk *chunk, struct partial_copy *copy,
                         struct join *join);

/* data is the original's. */
typedef void chunk_visit_fn(void *context, struct span span, uint8_t *data);

/* Visits each run of 4 KiB pages in which other differs; with no other, all. */
void chunk_visit(const struct chunk *chunk, const uint8_t *other,
                 chunk_visit_fn *visit, void *context);
