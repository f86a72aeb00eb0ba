#include "view/disk/shape.h"

#include "view/disk/channel.h"

/* 128 TiB, with the usual size of a group. */
#define MAX_GROUPS (1u << 20)
/* About what the runs of a group's fixed metadata take. */
#define GROUP_BYTES 256

/* The kernel sets these as it goes, and they move nothing. */
#define PASSING_COMPAT EXT2_FEATURE_COMPAT_EXT_ATTR
#define PASSING_INCOMPAT EXT3_FEATURE_INCOMPAT_RECOVER
#define PASSING_RO_COMPAT                                                      \
    (EXT2_FEATURE_RO_COMPAT_LARGE_FILE | EXT4_FEATURE_RO_COMPAT_DIR_NLINK |    \
     EXT4_FEATURE_RO_COMPAT_ORPHAN_PRESENT)

static bool is_power_within(uint32_t value, uint32_t least, uint32_t most)
{
    return powerof2(value) && value >= least && value <= most;
}

/* All that libext2fs divides by, shifts by or sizes its arrays with. */
static bool is_sane(struct ext2_super_block *super, uint32_t block_size)
{
    return super->s_log_cluster_size >= super->s_log_block_size &&
           super->s_log_cluster_size <=
               EXT2_MAX_CLUSTER_LOG_SIZE - EXT2_MIN_BLOCK_LOG_SIZE &&
           is_power_within(EXT2_INODE_SIZE(super), EXT2_GOOD_OLD_INODE_SIZE,
                           block_size) &&
           is_power_within(EXT2_DESC_SIZE(super), EXT2_MIN_DESC_SIZE,
                           EXT2_MAX_DESC_SIZE) &&
           super->s_blocks_per_group && super->s_inodes_per_group &&
           super->s_inodes_per_group <= NBBY * block_size &&
           (uint64_t)super->s_inodes_per_group * EXT2_INODE_SIZE(super) <=
               INT32_MAX &&
           super->s_inodes_count >= EXT2_GOOD_OLD_FIRST_INO &&
           super->s_journal_inum <= super->s_inodes_count;
}

/* Returns 0 if it is impossible. */
static uint32_t block_size_of(const struct ext2_super_block *super)
{
    return super->s_log_block_size <=
                   EXT2_MAX_BLOCK_LOG_SIZE - EXT2_MIN_BLOCK_LOG_SIZE
               ? EXT2_BLOCK_SIZE(super)
               : 0;
}

static int refuse_super(struct storm_error *error)
{
    return storm_fail(error, EBADMSG, "its superblock is damaged");
}

/* Checks the very bytes that libext2fs will get from the stock. */
static int check_super(struct stock *stock, struct storm_error *error)
{
    const struct layout_area *area = stock->device->area;
    uint32_t size = stock->block_size;
    struct ext2_super_block super;

    stock_want(stock, SUPERBLOCK_OFFSET / size);
    if (stock_fetch(stock, error) < 0)
        return -error->code;
    memcpy(&super,
           stock_get(stock, SUPERBLOCK_OFFSET / size) +
               SUPERBLOCK_OFFSET % size,
           sizeof super);
    if (block_size_of(&super) != size || !is_sane(&super, size))
        return refuse_super(error);

    uint64_t blocks = ext2fs_blocks_count(&super);
    uint64_t groups = blocks / super.s_blocks_per_group;

    if (blocks > area->size / size)
        return storm_fail(error, EBADMSG, "it reaches past the end of %s",
                          area->name);
    if (groups > MAX_GROUPS)
        return storm_fail(error, EFBIG, "it has more than %u block groups",
                          MAX_GROUPS);
    if (groups * (GROUP_BYTES + 2 * EXT2_DESC_SIZE(&super)) +
            blocks / RUN_MAX * GROUP_BYTES >
        stock->limit)
        return storm_fail(error, EFBIG, TOO_LARGE);
    return 0;
}

int shape_read(struct shape *shape, const struct device *device,
               struct copies *copies, size_t room, struct storm_error *error)
{
    struct stock stock = {device, copies, .may_block = true, .limit = room};
    struct ext2_super_block home;
    ext2_filsys ext;

    if (device_read(device, SUPERBLOCK_OFFSET, &home, sizeof home, error) < 0)
        return -error->code;
    stock.block_size = block_size_of(&home);
    if (!stock.block_size)
        return refuse_super(error);

    int err = check_super(&stock, error) ?: channel_open(&stock, &ext, error);

    stock_clear(&stock);
    if (err < 0)
        return err;
    *shape = (struct shape){
        .ext = ext,
        .super = ext->super,
        .blocks = ext2fs_blocks_count(ext->super),
        .block_size = ext->blocksize,
        .inode_size = EXT2_INODE_SIZE(ext->super),
        .inodes_per_block = EXT2_INODES_PER_BLOCK(ext->super),
    };
    if ((uint64_t)ext->group_desc_count * ext->super->s_inodes_per_group !=
        ext->super->s_inodes_count) {
        shape_clear(shape);
        return refuse_super(error);
    }
    return 0;
}

void shape_clear(struct shape *shape)
{
    if (shape->ext)
        ext2fs_free(shape->ext);
    *shape = (struct shape){0};
}

size_t shape_memory(const struct shape *shape)
{
    return shape->ext ? shape->ext->desc_blocks * shape->block_size : 0;
}

/* ---- The fixed metadata ---- */

static bool map_run(const struct shape *shape, struct runs *runs,
                    struct run run)
{
    bool clashed = false;

    if (run.start >= shape->blocks || run.length > shape->blocks - run.start)
        return false;
    for (uint32_t left = run.length; left; left -= run.length) {
        run.length = MIN(left, RUN_MAX);
        runs_add(runs, &run, &clashed);
        run.start += run.length;
        if (run.kind == RUN_TABLE)
            run.inode += run.length * shape->inodes_per_block;
    }
    return !clashed;
}

static bool map_fixed(const struct shape *shape, struct runs *runs,
                      uint64_t start, uint32_t length)
{
    return map_run(shape, runs, (struct run){start, length, .kind = RUN_FIXED});
}

static bool map_group(const struct shape *shape, struct runs *runs,
                      uint32_t group)
{
    ext2_filsys ext = shape->ext;
    struct run table = {
        .start = ext2fs_inode_table_loc(ext, group),
        .length = ext->inode_blocks_per_group,
        .inode = group * shape->super->s_inodes_per_group + 1,
        .kind = RUN_TABLE,
    };

    return map_run(shape, runs, table) &&
           map_fixed(shape, runs, ext2fs_block_bitmap_loc(ext, group), 1) &&
           map_fixed(shape, runs, ext2fs_inode_bitmap_loc(ext, group), 1);
}

/* Claims whatever is still unclaimed. */
static void fill(const struct shape *shape, struct runs *runs, uint64_t start,
                 uint64_t length)
{
    uint64_t end = MIN(start + length, shape->blocks);

    while (start < end) {
        const struct run *next = run_at(runs, runs_find(runs, start, end));
        uint64_t after = next ? run_end(next) : end;
        uint64_t stop = next ? next->start : end;

        if (stop > start)
            map_fixed(shape, runs, start, stop - start);
        start = after;
    }
}

static void map_backups(const struct shape *shape, struct runs *runs,
                        uint32_t group)
{
    ext2_filsys ext = shape->ext;
    blk64_t super, descriptors, meta_descriptors;
    uint64_t count = ext2fs_has_feature_meta_bg(ext->super)
                         ? ext->super->s_first_meta_bg
                         : ext->desc_blocks + ext->super->s_reserved_gdt_blocks;

    ext2fs_super_and_bgd_loc2(ext, group, &super, &descriptors,
                              &meta_descriptors, NULL);
    if (super || !group)
        fill(shape, runs, super, 1);
    if (descriptors)
        fill(shape, runs, descriptors,
             MIN(count, ext->super->s_blocks_per_group - 1));
    if (meta_descriptors)
        fill(shape, runs, meta_descriptors, 1);
}

int shape_map(const struct shape *shape, struct runs *runs,
              struct storm_error *error)
{
    ext2_filsys ext = shape->ext;
    uint64_t super = SUPERBLOCK_OFFSET / shape->block_size;
    bool good = map_run(shape, runs, (struct run){super, 1, .kind = RUN_SUPER});

    for (uint32_t i = 0; good && i < ext->desc_blocks; i++) {
        uint64_t block = ext2fs_descriptor_block_loc2(
            ext, ext->super->s_first_data_block, i);

        good = map_run(shape, runs,
                       (struct run){block, 1, i, .kind = RUN_DESCRIPTORS});
    }
    for (uint32_t group = 0; good && group < ext->group_desc_count; group++)
        good = map_group(shape, runs, group);
    if (!good)
        return storm_fail(error, EBADMSG, "its group descriptors are damaged");

    fill(shape, runs, 0, super);
    for (uint32_t group = 0; group < ext->group_desc_count; group++)
        map_backups(shape, runs, group);
    if (ext2fs_has_feature_mmp(ext->super))
        fill(shape, runs, ext->super->s_mmp_block, 1);
    return 0;
}

/* ---- Changes of shape ---- */

bool shape_keeps_super(const struct shape *shape, const void *super)
{
    const struct ext2_super_block *old = shape->super;
    struct ext2_super_block new;

    memcpy(&new, super, sizeof new);
#define SAME(field) (!memcmp(&old->field, &new.field, sizeof new.field))
#define SAME_BUT(field, passing) (!((old->field ^ new.field) & ~(passing)))
    /* s_lastcheck tells that e2fsck has been at work. */
    return SAME(s_magic) && SAME(s_uuid) && SAME(s_mkfs_time) &&
           SAME(s_lastcheck) && SAME(s_checksum_seed) && SAME(s_rev_level) &&
           SAME(s_blocks_count) && SAME(s_blocks_count_hi) &&
           SAME(s_inodes_count) && SAME(s_log_block_size) &&
           SAME(s_first_data_block) && SAME(s_blocks_per_group) &&
           SAME(s_inodes_per_group) && SAME(s_inode_size) &&
           SAME(s_first_ino) && SAME(s_desc_size) && SAME(s_first_meta_bg) &&
           SAME(s_journal_inum) && SAME_BUT(s_feature_compat, PASSING_COMPAT) &&
           SAME_BUT(s_feature_incompat, PASSING_INCOMPAT) &&
           SAME_BUT(s_feature_ro_compat, PASSING_RO_COMPAT);
#undef SAME
#undef SAME_BUT
}

bool shape_keeps_descriptors(const struct shape *shape, uint32_t index,
                             const uint8_t *block)
{
    size_t size = EXT2_DESC_SIZE(shape->super);
    uint32_t per_block = shape->block_size / size, group = index * per_block;
    uint32_t end = MIN(group + per_block, shape->ext->group_desc_count);

    for (; group < end; group++, block += size) {
        const struct ext4_group_desc *new = (const void *)block;
        uint64_t table = le32(block + offsetof(typeof(*new), bg_inode_table));
        uint64_t bitmap = le32(block + offsetof(typeof(*new), bg_inode_bitmap));

        if (size >= sizeof *new) {
            table |= (uint64_t) new->bg_inode_table_hi << 32;
            bitmap |= (uint64_t) new->bg_inode_bitmap_hi << 32;
        }
        if (table != ext2fs_inode_table_loc(shape->ext, group) ||
            bitmap != ext2fs_inode_bitmap_loc(shape->ext, group))
            return false;
    }
    return true;
}

/* ---- Questions ---- */

const char *shape_blind_spot(const struct shape *shape)
{
    struct ext2_super_block *super = shape->super;

    if (ext2fs_has_feature_journal(super) && !super->s_journal_inum)
        return "its journal is on another device, so changes are seen late";
    if (ext2fs_has_feature_encrypt(super))
        return "the names and content in its encrypted directories are hidden";
    if (ext2fs_has_feature_shared_blocks(super))
        return "a block that files share is counted as one file's";
    if (super->s_feature_ro_compat & ~EXT2_LIB_FEATURE_RO_COMPAT_SUPP)
        return "it has a feature that libext2fs does not know";
    return NULL;
}

uint64_t shape_table_block(const struct shape *shape, uint32_t inode)
{
    uint32_t per_group = shape->super->s_inodes_per_group;

    return ext2fs_inode_table_loc(shape->ext, (inode - 1) / per_group) +
           (inode - 1) % per_group / shape->inodes_per_block;
}

uint64_t shape_bitmap_block(const struct shape *shape, uint32_t inode)
{
    return ext2fs_inode_bitmap_loc(
        shape->ext, (inode - 1) / shape->super->s_inodes_per_group);
}

bool shape_bit(const struct shape *shape, const uint8_t *bitmap, uint32_t inode)
{
    return isset(bitmap, (inode - 1) % shape->super->s_inodes_per_group);
}

bool shape_is_private(const struct shape *shape, uint32_t inode)
{
    struct ext2_super_block *super = shape->super;

    return (inode < EXT2_FIRST_INODE(super) && inode != EXT2_ROOT_INO) ||
           inode == super->s_journal_inum ||
           (ext2fs_has_feature_quota(super) &&
            inode == super->s_prj_quota_inum) ||
           (ext2fs_has_feature_orphan_file(super) &&
            inode == super->s_orphan_file_inum);
}
