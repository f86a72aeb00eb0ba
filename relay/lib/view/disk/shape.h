/* What mkfs laid down, as libext2fs reads it: sizes, features, and the places
 * of the fixed metadata. When any of that changes, the index is built anew.
 */
#pragma once

#include <sys/types.h>

#include <ext2fs/ext2fs.h>

#include "view/disk/copies.h"
#include "view/disk/device.h"
#include "view/model/runs.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "libext2fs's structs are laid over blocks as they are");

struct shape {
    ext2_filsys ext;
    struct ext2_super_block *super;
    uint64_t blocks;
    uint32_t block_size;
    uint32_t inode_size, inodes_per_block;
};

/* Worker. Fails with ENOTSUP for a feature that it does not know, and with
 * EFBIG if the shape and its runs would not fit in room bytes. */
int shape_read(struct shape *shape, const struct device *device,
               struct copies *copies, size_t room, struct storm_error *error);
void shape_clear(struct shape *shape);
size_t shape_memory(const struct shape *shape);

/* Adds the runs of the fixed metadata. Fails if they overlap. */
int shape_map(const struct shape *shape, struct runs *runs,
              struct storm_error *error);

/* Whether the new content of the superblock, or of the index'th block of group
 * descriptors, leaves the shape as it is. */
bool shape_keeps_super(const struct shape *shape, const void *super);
bool shape_keeps_descriptors(const struct shape *shape, uint32_t index,
                             const uint8_t *block);

/* A sentence on what its features hide from the view, or NULL. */
const char *shape_blind_spot(const struct shape *shape);

/* The blocks that hold an inode, and its bit. */
uint64_t shape_table_block(const struct shape *shape, uint32_t inode);
uint64_t shape_bitmap_block(const struct shape *shape, uint32_t inode);
bool shape_bit(const struct shape *shape, const uint8_t *bitmap,
               uint32_t inode);
/* Whether the file system keeps this inode for itself. */
bool shape_is_private(const struct shape *shape, uint32_t inode);

/* Whether an inode of this number can be one of the guest's files. */
static inline bool shape_is_file(const struct shape *shape, uint32_t inode)
{
    return inode && inode <= shape->super->s_inodes_count &&
           !shape_is_private(shape, inode);
}

static inline bool shape_contains(const struct shape *shape, uint64_t start,
                                  uint64_t length)
{
    return start && start < shape->blocks && length <= shape->blocks - start;
}
