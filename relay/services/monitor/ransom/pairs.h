/* Finds, for each file that a commit deletes or empties, the file that takes
 * its place. That one may have been made in an earlier commit. */
#pragma once

#include <storm/view.h>

#include "content.h"

/* Where a file's first bytes are, and what they are like. */
struct head {
    uint64_t start; /* On the volume; 0 if nothing has been written yet. */
    uint64_t size;
    enum content content;
};

struct pair {
    const char *path; /* Of the original; it lasts as long as the changes. */
    char *new_path;
    struct storm_file successor; /* The same file, if it is rewritten. */
    bool is_rewritten;
    struct head old, new;
};

/* Remembers the files that appeared lately. */
struct pairs;

struct pairs *pairs_new(struct storm_view *view);
void pairs_free(struct pairs *pairs);
/* Returns how many there are. Free *found, and the new_path of each. */
size_t pairs_find(struct pairs *pairs,
                  const struct storm_change *const *changes, size_t count,
                  struct pair **found);

/* The head of a file as of the last commit. False if the file is gone. */
bool head_of_file(struct storm_view *view, struct storm_file file,
                  struct head *head);
