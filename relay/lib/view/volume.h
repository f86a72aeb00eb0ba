/* The file systems on a volume, as one scan found them. */
#pragma once

#include "view/census.h"
#include "view/filesystem.h"

/* A run of the volume that is in one piece in a file system. */
struct piece {
    uint64_t volume_offset, length;
    uint64_t offset; /* In the area. */
    struct filesystem *fs;
};

struct volume {
    struct layout *layout;      /* NULL if it could not be read: */
    struct storm_error failure; /* this is why. */
    VECTOR(struct filesystem *) filesystems;
    VECTOR(struct piece) pieces; /* In order. */
    uint64_t index_ms;
};

/* Worker. */
int volume_read_layout(struct storm_disk *disk, struct layout **layout,
                       struct storm_error *error);
/* Worker. Reads the layout, and indexes what it finds in room bytes. File
 * systems of kept whose areas are as they were are shared with it, untouched.
 */
void volume_scan(struct volume *volume, const struct device *device,
                 const struct volume *kept, size_t room);
/* Makes the file systems its own, and frees what else old has. */
void volume_succeed(struct volume *volume, struct volume *old);
void volume_clear(struct volume *volume);

bool volume_has(const struct volume *volume, const struct filesystem *fs);
size_t volume_memory_limit(void);
size_t volume_memory(const struct volume *volume);

/* Gives the first piece that overlaps from *offset up to end, cut to that
 * range, and moves *offset past it. False if there is none. */
bool volume_next_piece(const struct volume *volume, uint64_t *offset,
                       uint64_t end, struct piece *piece);

/* What the view cannot see of the index'th area, if anything. */
bool volume_gap(const struct volume *volume, size_t index,
                struct storm_gap *gap);
/* How many indexes volume_gap takes. */
size_t volume_areas(const struct volume *volume);
void volume_cover(const struct volume *volume, struct coverage *coverage);
