/* Tells the relay of chunks as they are in the guest's page cache. */
#pragma once

#include "guest/vfs.h"
#include "outbox.h"

/* Of chunks, from the first up to but without the end. */
struct span {
    uint64_t first, end;
};

static inline struct span span_of(uint64_t offset, uint64_t length)
{
    uint64_t first = offset / TAP_CHUNK;
    return (struct span){first, length ? (offset + length - 1) / TAP_CHUNK + 1
                                       : first};
}

static inline bool span_is_empty(struct span span)
{
    return span.first >= span.end;
}

struct tap;

/* Those that came from the disk, unless the relay has heard of them. Returns a
 * span of those that are still to come. */
struct span cached_tell_read(struct tap *tap, const struct file *file,
                             struct label label, struct span span);
/* All that are there, as about to be written. */
void cached_tell_writing(struct tap *tap, const struct file *file,
                         struct label label, struct span span);
/* As about to be written to the label's file, up to the first that is missing.
 * Returns how many. */
uint64_t cached_tell_copied(struct tap *tap, const struct file *source,
                            struct label label, struct span span);
/* Those that were changed through a mapping. Returns whether any is dirty. */
bool cached_tell_changed(struct tap *tap, const struct file *file,
                         struct label label, struct span span);
