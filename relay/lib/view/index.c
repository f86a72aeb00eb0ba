/* An index is built as the model is kept current: by plans, here for a batch of
 * the inode tables at a time. Only blocks with an inode in use are read. */
#include "view/index.h"

#include <stdio.h>
#include <sys/stat.h>

#define BATCH_BYTES (4u << 20)
/* With the directories that it leads to, a batch takes many times its size. */
#define BATCH_SHARE 64
#define GROUPS_AT_ONCE 256u
/* Reads bridge gaps, so that even a sound file system may be read over again.
 * Past this many times, its metadata leads in circles. */
#define MAX_READINGS 8

struct indexing {
    struct filesystem *fs;
    size_t room;
    uint64_t fetched;
    struct plan plan;
    /* What is wrong with the descriptors, which the journal may yet mend. */
    struct storm_error misshapen;
    struct storm_error *error;
};

static void begin_batch(struct indexing *indexing)
{
    plan_clear(&indexing->plan);
    indexing->plan =
        filesystem_plan(indexing->fs, PLAN_INDEX,
                        filesystem_leaves(indexing->fs, indexing->room), true);
}

static int end_batch(struct indexing *indexing)
{
    struct filesystem *fs = indexing->fs;
    struct plan *plan = &indexing->plan;

    if (plan_make(plan, indexing->error) < 0)
        return -indexing->error->code;
    plan_apply(plan, &fs->model);
    if (!*fs->damage)
        strcpy(fs->damage, plan->damage);
    if (!filesystem_leaves(fs, indexing->room))
        return storm_fail(indexing->error, EFBIG, TOO_LARGE);
    indexing->fetched += plan->stock.fetched;
    if (indexing->fetched / MAX_READINGS > fs->device.area->size)
        return storm_fail(indexing->error, EBADMSG,
                          "its metadata leads in circles");
    begin_batch(indexing);
    return 0;
}

static uint32_t first_inode(const struct shape *shape, uint32_t group)
{
    return group * shape->super->s_inodes_per_group + 1;
}

static bool has_inodes(const struct shape *shape, uint32_t group)
{
    return !ext2fs_has_group_desc_csum(shape->ext) ||
           !ext2fs_bg_flags_test(shape->ext, group, EXT2_BG_INODE_UNINIT);
}

static int index_group(struct indexing *indexing, uint32_t group,
                       const struct stock *bitmaps)
{
    const struct shape *shape = &indexing->fs->shape;
    struct plan *plan = &indexing->plan;
    uint32_t first = first_inode(shape, group);
    uint64_t block = shape_bitmap_block(shape, first);
    const uint8_t *bitmap = stock_get(bitmaps, block);
    size_t batch = MIN(BATCH_BYTES, indexing->room / BATCH_SHARE);

    for (uint32_t i = 0; i < shape->super->s_inodes_per_group; i++) {
        if (!bitmap[i / 8])
            i |= 7;
        if (!isset(bitmap, i))
            continue;
        stock_put(&plan->stock, block, bitmap);
        plan_add_block(plan, shape_table_block(shape, first + i), NULL);
        i = roundup(i + 1, shape->inodes_per_block) - 1;
        if (plan->blocks.count * shape->block_size >= batch &&
            end_batch(indexing) < 0)
            return -indexing->error->code;
    }
    return 0;
}

static int index_groups(struct indexing *indexing, uint32_t first, uint32_t end)
{
    const struct shape *shape = &indexing->fs->shape;
    struct stock bitmaps =
        filesystem_plan(indexing->fs, PLAN_INDEX, indexing->room, true).stock;

    for (uint32_t group = first; group < end; group++)
        if (has_inodes(shape, group))
            stock_want(&bitmaps,
                       shape_bitmap_block(shape, first_inode(shape, group)));

    int err = stock_fetch(&bitmaps, indexing->error);

    for (uint32_t group = first; !err && group < end; group++)
        if (has_inodes(shape, group))
            err = index_group(indexing, group, &bitmaps);
    err = err ?: end_batch(indexing);
    stock_clear(&bitmaps);
    return err;
}

/* Starts the model afresh, with the fixed metadata and the journal. */
static int map_landmarks(struct indexing *indexing)
{
    struct filesystem *fs = indexing->fs;
    struct storm_error *error = indexing->error;

    model_clear(&fs->model);
    shape_clear(&fs->shape);
    if (shape_read(&fs->shape, &fs->device, &fs->copies, indexing->room,
                   error) < 0)
        return -error->code;
    runs_init(&fs->model.runs, fs->shape.blocks);
    indexing->misshapen.code = 0;
    shape_map(&fs->shape, &fs->model.runs, &indexing->misshapen);
    begin_batch(indexing);
    if (!fs->shape.super->s_journal_inum)
        return 0;
    if (plan_make_for(&indexing->plan, fs->shape.super->s_journal_inum, error))
        return -error->code;
    plan_apply(&indexing->plan, &fs->model);
    begin_batch(indexing);
    return 0;
}

static int apply_backlog(struct indexing *indexing)
{
    struct filesystem *fs = indexing->fs;

    EACH(commit, fs->backlog) {
        indexing->plan.fast = *commit;
        if (device_check(&fs->device, indexing->error) < 0 ||
            end_batch(indexing) < 0)
            return -indexing->error->code;
    }
    filesystem_drop_backlog(fs);
    return 0;
}

static int build(struct indexing *indexing)
{
    struct filesystem *fs = indexing->fs;
    struct storm_error *error = indexing->error;

    if (map_landmarks(indexing) < 0)
        return -error->code;
    filesystem_read_state(fs, fs->shape.super);
    /* Without its journal, it is followed as its metadata reaches home. */
    if (filesystem_open_journal(fs, indexing->room, error) < 0) {
        if (error->code == EIO || error->code == ECANCELED ||
            error->code == ETIMEDOUT)
            return -error->code;
        strcpy(fs->damage, error->message);
    }
    /* The journal may hold a newer superblock, or newer descriptors. */
    if (fs->copies.by_home.used && map_landmarks(indexing) < 0)
        return -error->code;
    if (indexing->misshapen.code) {
        *error = indexing->misshapen;
        return -error->code;
    }

    uint32_t groups = fs->shape.ext->group_desc_count;

    for (uint32_t group = 0; group < groups; group += GROUPS_AT_ONCE)
        if (index_groups(indexing, group, MIN(group + GROUPS_AT_ONCE, groups)))
            return -error->code;
    if (apply_backlog(indexing) < 0)
        return -error->code;
    if (!S_ISDIR(model_inode(&fs->model, ROOT_INODE)->mode))
        return storm_fail(error, EBADMSG, "it has no root directory");
    return 0;
}

void index_filesystem(struct filesystem *fs, size_t room)
{
    struct storm_error error;
    struct indexing indexing = {fs, room, .error = &error};
    uint64_t began = device_clock();

    if (build(&indexing) < 0) {
        if (error.code == ETIMEDOUT)
            filesystem_make_stale(fs, error.message);
        else
            fs->failure = error;
        filesystem_forget(fs);
    }
    plan_clear(&indexing.plan);
    fs->device.deadline = 0;
    fs->index_ms = device_clock() - began;
}

int index_journal(struct filesystem *fs, size_t room, struct storm_error *error)
{
    struct indexing indexing = {fs, room, .error = error};
    int err =
        map_landmarks(&indexing) ?: filesystem_open_journal(fs, room, error);

    plan_clear(&indexing.plan);
    return err;
}
