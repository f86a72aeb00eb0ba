/* When the data on a volume was written.
 *
 * The volume is cut into equal spans, and one sector stands for each. A span is
 * one GRAIN where the table allows, so that whole blocks are timed exactly.
 */
#pragma once

#include "tally.h"

/* Zeroes, but for tally, to begin with. */
struct births {
    struct tally *tally;
    uint32_t *ticks; /* For each span; 0 if it has no data of known age. */
    size_t count;
    uint64_t span;
    uint64_t live;  /* Spans. */
    uint64_t epoch; /* By storm_now. */
};

/* Call it first, and whenever the volume has grown. */
void births_cover(struct births *births, uint64_t size);
/* now is from storm_now. What a range held before dies, and is tallied. */
void births_write(struct births *births, uint64_t start, uint64_t end,
                  uint64_t now);
void births_end(struct births *births, uint64_t start, uint64_t end,
                enum cause cause, uint64_t now);
/* For what turns out not to be a file's data. */
void births_forget(struct births *births, uint64_t start, uint64_t end);
void births_free(struct births *births);
