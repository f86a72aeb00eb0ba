/* When the bytes of files were written, as a tap tells it. */
#pragma once

#include <sys/queue.h>

#include "../tally.h"

/* Past this many runs of bytes, the oldest are forgotten. */
#define AGES_MAX_RUNS 65536
#define AGES_TREES 4093

struct ages {
    struct tally *tally;
    void *trees[AGES_TREES]; /* Each has some files, so that it is shallow. */
    TAILQ_HEAD(, age) runs;  /* Oldest first. */
    size_t count;
    uint64_t live, forgotten; /* Bytes. */
};

void ages_init(struct ages *ages, struct tally *tally);
/* now is from storm_now. What a range held before dies, and is tallied. */
void ages_write(struct ages *ages, uint64_t file, uint64_t start, uint64_t end,
                uint64_t now);
void ages_end(struct ages *ages, uint64_t file, uint64_t start, uint64_t end,
              enum cause cause, uint64_t now);
void ages_free(struct ages *ages);
