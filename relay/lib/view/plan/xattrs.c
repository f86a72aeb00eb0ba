#include "view/plan/xattrs.h"

#define SYSTEM_INDEX 7
#define INLINE_NAME "data"

static bool is_inline_data(const struct ext2_ext_attr_entry *entry,
                           const uint8_t *name)
{
    return entry->e_name_index == SYSTEM_INDEX &&
           entry->e_name_len == strlen(INLINE_NAME) &&
           !memcmp(name, INLINE_NAME, entry->e_name_len);
}

/* Entries begin at first. The offsets of values count from base. */
static struct xattrs parse(const uint8_t *base, size_t size, size_t first)
{
    struct xattrs xattrs = {0};
    struct ext2_ext_attr_entry entry;

    for (size_t at = first; at + sizeof entry <= size && le32(base + at);
         at += EXT2_EXT_ATTR_LEN(entry.e_name_len)) {
        memcpy(&entry, base + at, sizeof entry);

        const uint8_t *name = base + at + sizeof entry;
        const void *value = &entry.e_hash;
        size_t length = sizeof entry.e_hash;

        if (at + sizeof entry + entry.e_name_len > size)
            break;
        if (!entry.e_value_inum) {
            if ((uint64_t)entry.e_value_offs + entry.e_value_size > size)
                break;
            value = base + entry.e_value_offs;
            length = entry.e_value_size;
        }
        if (is_inline_data(&entry, name) && !entry.e_value_inum) {
            xattrs.inline_data = value;
            xattrs.inline_size = length;
            continue;
        }
        uint32_t seed = ~(entry.e_value_size << 8 | entry.e_name_index);

        xattrs.digest +=
            digest_of(digest_of(seed, name, entry.e_name_len), value, length);
    }
    return xattrs;
}

struct xattrs xattrs_of_inode(const struct shape *shape, const uint8_t *raw)
{
    size_t at = EXT2_GOOD_OLD_INODE_SIZE;

    if (shape->inode_size > at)
        at += le16(raw + at);
    if (at + 4 > shape->inode_size || le32(raw + at) != EXT2_EXT_ATTR_MAGIC)
        return (struct xattrs){0};
    return parse(raw + at + 4, shape->inode_size - at - 4, 0);
}

uint32_t xattrs_of_block(const struct shape *shape, const uint8_t *block)
{
    if (le32(block) != EXT2_EXT_ATTR_MAGIC)
        return 0;
    return parse(block, shape->block_size, sizeof(struct ext2_ext_attr_header))
        .digest;
}
