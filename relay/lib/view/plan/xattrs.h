/* Extended attributes, of which the model keeps only a digest. The digest of a
 * set is the sum of its members', wherever they are kept.
 */
#pragma once

#include "view/disk/shape.h"

struct xattrs {
    uint32_t digest;
    /* The content that an inode keeps beyond i_block. It is no member. */
    const uint8_t *inline_data;
    size_t inline_size;
};

struct xattrs xattrs_of_inode(const struct shape *shape, const uint8_t *raw);
uint32_t xattrs_of_block(const struct shape *shape, const uint8_t *block);
