/* A request has one class, so one that spans several goes down in pieces. */
#pragma once

#include "mark.h"

struct splitter {
    /* Marks io from offset on, and returns where that ends: at a multiple of
     * GRAIN, or at the end of io. It is asked once about each part, in order.
     */
    uint64_t (*mark)(void *context, const struct storm_io *io, uint64_t offset,
                     struct mark *mark);
    /* In place of storm_io_forward and storm_io_submit. */
    void (*forward)(void *context, struct storm_io *io);
    void (*submit)(void *context, struct storm_io *io, storm_done_fn *done,
                   void *done_context);
};

/* Takes a read or write that the service received. */
void split_submit(const struct splitter *splitter, void *context,
                  struct storm_io *io);
