/* Finds what a volume holds: on the bare volume, in MBR and GPT partitions, and
 * in LVM's logical volumes. A layout never changes once it has been read, so
 * any thread may ask it questions.
 */
#pragma once

#include <storm/service.h>

struct layout_source {
    uint64_t size;
    uint32_t block_size;
    /* Reads whole blocks of the volume. */
    int (*read)(void *context, uint64_t offset, void *data, size_t length,
                struct storm_error *error);
    void *context;
};

/* A run of an area that is in one piece on the volume. Multiples of 512. */
struct layout_segment {
    uint64_t offset; /* In the area. */
    uint64_t volume_offset;
    uint64_t length;
};

enum layout_content {
    LAYOUT_EXT,     /* ext2, ext3 or ext4, to judge by the superblock. */
    LAYOUT_BLANK,   /* Its start is all zeroes. */
    LAYOUT_FOREIGN, /* Something else: see reason and message. */
};

/* A place where a file system can be. */
struct layout_area {
    char *name; /* "volume", "partition 2", "VG/LV" */
    enum layout_content content;
    /* Of a foreign area, for a gap: a reason such as "unsupported", and a
     * sentence such as "it holds xfs". */
    const char *reason;
    char *message;
    uint64_t size;
    /* In order, with no holes. None if the area is not mapped linearly. */
    struct layout_segment *segments;
    size_t segment_count;
};

/* Bytes of the volume that the layout was drawn from. */
struct layout_clue {
    uint64_t offset, length;
    uint8_t *bytes;
};

struct layout {
    struct layout_area *areas; /* No two overlap. */
    size_t area_count;
    struct layout_clue *clues; /* In order, and no two overlap. */
    size_t clue_count;
};

/* Blocks. Fails only if a read does: damage makes a foreign area. */
int layout_read(const struct layout_source *source, struct layout **layout,
                struct storm_error *error);
void layout_free(struct layout *layout);

/* Quick. Whether a write (with no data: a zero or discard) changes a clue. If
 * so, read the layout again once the write is on the disk. Of an ext
 * superblock, only the magic number and the UUID are clues. */
bool layout_disturbed(const struct layout *layout, uint64_t offset,
                      const void *data, uint64_t length);

/* Whether two areas have the same name, content and mapping. */
bool layout_same_area(const struct layout_area *a, const struct layout_area *b);

/* Where a byte of an area is on the volume. Returns how many bytes follow in
 * one piece, or 0 past the end. */
uint64_t layout_map(const struct layout_area *area, uint64_t offset,
                    uint64_t *volume_offset);
