#include "view/plan/steps.h"

bool plan_depends_on(const struct run *run)
{
    switch (run->kind) {
    case RUN_DIRECTORY:
        return !run->unwritten;
    case RUN_EXTENTS:
    case RUN_INDIRECT:
    case RUN_XATTR:
    case RUN_SUPER:
    case RUN_DESCRIPTORS:
    case RUN_TABLE:
        return true;
    default:
        return false;
    }
}

/* Any block may turn out to be needed, once a new inode or node claims it. */
void plan_add_block(struct plan *plan, uint64_t block, const void *data)
{
    const struct run *run = run_holding(&plan->model->runs, block);

    if (lookup_set(&plan->is_new, block, true))
        return;
    if (data)
        stock_put(&plan->stock, block, data);
    if (run && plan_depends_on(run)) {
        stock_want(&plan->stock, block);
        PUSH(plan->blocks, block);
    }
}

static bool keeps_shape(const struct plan *plan, uint64_t block)
{
    const struct shape *shape = plan->shape;
    const struct run *run = run_holding(&plan->model->runs, block);
    const uint8_t *data = stock_get(&plan->stock, block);

    if (run->kind == RUN_SUPER)
        return shape_keeps_super(shape,
                                 data + SUPERBLOCK_OFFSET % shape->block_size);
    if (run->kind == RUN_DESCRIPTORS)
        return shape_keeps_descriptors(shape, run->logical, data);
    return true;
}

static int tell(struct plan *plan, struct storm_error *error)
{
    return plan->source == PLAN_INDEX ? 0 : plan_changes(plan, error);
}

static int follow_inodes(struct plan *plan, struct storm_error *error)
{
    if (plan_trees(plan, error) < 0)
        return -error->code;
    plan_content(plan);
    if (plan_directories(plan, error) < 0)
        return -error->code;
    plan_drop_loose_names(plan);
    return tell(plan, error);
}

int plan_make(struct plan *plan, struct storm_error *error)
{
    if (plan->fast)
        return plan_records(plan, error) ?: tell(plan, error);
    plan_check_foreseen(plan);
    if (stock_fetch(&plan->stock, error) < 0)
        return -error->code;
    EACH(block, plan->blocks)
        plan->reshapes |= !keeps_shape(plan, *block);
    /* What mkfs or fsck wrote is not to be read as changes to files. */
    if (plan->reshapes && plan->source == PLAN_IN_PLACE)
        return 0;
    return plan_inodes(plan, error) ?: follow_inodes(plan, error);
}

int plan_make_for(struct plan *plan, uint32_t inode, struct storm_error *error)
{
    const struct shape *shape = plan->shape;
    uint64_t block = shape_table_block(shape, inode);
    uint32_t index = (inode - 1) % shape->super->s_inodes_per_group %
                     shape->inodes_per_block;

    stock_want(&plan->stock, block);
    if (stock_fetch(&plan->stock, error) < 0)
        return -error->code;
    plan_read_inode(plan, inode,
                    stock_get(&plan->stock, block) + index * shape->inode_size);
    return follow_inodes(plan, error);
}

void plan_clear(struct plan *plan)
{
    EACH(change, plan->changes)
        free(*change);
    CLEAR(plan->changes);
    CLEAR(plan->writes);
    CLEAR(plan->growths);
    CLEAR(plan->blocks);
    CLEAR(plan->drafts);
    CLEAR(plan->items);
    CLEAR(plan->rewrites);
    CLEAR(plan->lines);
    CLEAR(plan->sheets);
    CLEAR(plan->foreseen);
    CLEAR(plan->added);
    CLEAR(plan->gained);
    CLEAR(plan->lost);
    lookup_clear(&plan->is_new);
    lookup_clear(&plan->removed);
    lookup_clear(&plan->erased);
    lookup_clear(&plan->draft_of);
    lookup_clear(&plan->new_chunks);
    lookup_clear(&plan->parsed);
    arena_clear(&plan->draft_arena);
    stock_clear(&plan->stock);
    *plan = (struct plan){0};
}
