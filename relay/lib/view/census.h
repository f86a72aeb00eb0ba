/* The files of a disk as they are now, for a service that does not follow it.
 */
#pragma once

#include <stdatomic.h>

#include <storm/view.h>

/* How much of a volume can be seen. */
struct coverage {
    const char *word; /* "full", "partial" or "none". */
    char reason[1024];
    uint64_t filesystems, files;
};

struct census {
    struct storm_disk *disk;
    const atomic_bool *cancelled;
    /* Each regular file once, whatever its names, and then its extents. */
    void (*file)(void *context, const struct storm_file_info *info);
    storm_extent_fn *extent;
    void *context;
};

/* Worker. What is written meanwhile may be missed, or pass for damage. */
void census_take(const struct census *census, struct coverage *coverage);
