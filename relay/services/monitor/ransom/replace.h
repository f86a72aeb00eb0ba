/* Judges a commit before it lands: the files that it deletes or empties,
 * against those that take their place, and the files that it renames. */
#pragma once

#include "detector.h"
#include "pairs.h"

struct replace {
    struct detector *detector;
    struct pairs *pairs;

    /* The commit under review. */
    const struct storm_change *const *changes;
    size_t change_count;
    struct pair *found;
    size_t found_count, next, open;
    uint64_t deadline; /* Pairs that are not read by then go by their names. */
    storm_callback_fn *reviewed;
    void *context;
};

/* Calls reviewed, at once or after some reads. The changes must last so long.
 */
void replace_review(struct replace *replace,
                    const struct storm_change *const *changes, size_t count,
                    storm_callback_fn *reviewed, void *context);
