/* Judges writes to blocks that files own already. A write that may be noise
 * waits while the bytes that it would destroy are read. */
#pragma once

#include "detector.h"

#define OVERWRITE_RECENT 1024

struct overwrite {
    struct detector *detector;
    /* How often some files were looked at lately, so that one that is written
     * all the time costs next to nothing. */
    struct recent {
        struct storm_file file;
        uint8_t looks[2]; /* Further on, and at its head. */
        uint64_t until;
    } recent[OVERWRITE_RECENT];

    /* The commit under review. */
    size_t open;
    storm_callback_fn *reviewed;
    void *context;
};

/* Passes a write on to the view, once it is judged. */
void overwrite_submit(struct overwrite *overwrite, struct storm_io *io);
/* Judges the content in a commit, as data=journal puts it there. Calls
 * reviewed, at once or after some reads. */
void overwrite_review(struct overwrite *overwrite, storm_callback_fn *reviewed,
                      void *context);
