/* Notices sequential reads, and says what to fetch ahead of them. */
#pragma once

#include "store/base.h"

#define AHEAD_STREAMS 16
#define AHEAD_MOST_OPEN 8

struct stream {
    uint64_t start, end; /* Of what has been read. */
    uint64_t fetched;    /* Where prefetching has come to. */
    uint64_t seen;
    unsigned reads;
};

struct ahead {
    uint64_t window; /* The most to be ahead by, in whole pages; 0 for none. */
    struct stream streams[AHEAD_STREAMS];
    uint64_t clock;

    struct storm_io *open[AHEAD_MOST_OPEN]; /* Prefetches, with gaps. */
    unsigned open_count;
    storm_callback_fn *ended; /* Set once the cache waits for the last. */
};

/* Notes a read. Returns a request for whole pages below limit, or NULL. */
struct storm_io *ahead_of(struct ahead *ahead, const struct storm_io *read,
                          uint64_t limit);
/* Frees a request that ahead_of gave. */
void ahead_end(struct ahead *ahead, struct storm_io *prefetch);
bool ahead_owns(const struct ahead *ahead, const struct storm_io *io);
