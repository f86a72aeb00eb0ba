/* Whether metadata that was written in place shows only half of a change. With
 * no journal, an fsync writes a few blocks and leaves the rest for later, so
 * the plan is held to what fsck would check of the inodes that it touches. */
#include <sys/stat.h>

#include "view/plan/steps.h"

struct tally {
    const struct plan *plan;
    struct lookup new_names, new_blocks, read_sheets; /* Counts, by inode. */
};

static void count(struct lookup *counts, uint32_t inode, uint64_t more)
{
    lookup_set(counts, inode, lookup_get(counts, inode) + more);
}

/* ---- Links ---- */

/* An inode's next life may take the same name, but then that is written too. */
static bool is_inherited(const struct tally *tally, const struct draft *draft,
                         const struct name *name)
{
    return draft->reborn && draft->before->mode &&
           !lookup_get(&tally->read_sheets, name->parent);
}

static bool has_its_names(const struct tally *tally, const struct draft *draft)
{
    const struct plan *plan = tally->plan;
    const struct inode *inode = &draft->after;
    uint64_t names = lookup_get(&tally->new_names, draft->number);

    for (uint32_t id = inode->names; id; id = name_at(plan->model, id)->alias) {
        if (lookup_get(&plan->erased, id))
            continue;
        if (is_inherited(tally, draft, name_at(plan->model, id)))
            return false;
        names++;
    }
    if (S_ISDIR(inode->mode))
        return names == (inode->links && draft->number != ROOT_INODE);
    return names == inode->links;
}

/* A change of a name or of extended attributes stamps the inode. Until that is
 * written, the new name may be that of its next life, and the attributes' block
 * another file's. */
static bool is_ahead_of_its_inode(const struct plan *plan,
                                  const struct storm_change *change)
{
    const struct draft *draft = plan_find_draft(plan, change->file.inode);

    return (change->kind == STORM_RENAME ||
            change->attributes == STORM_ATTR_XATTR) &&
           draft->after.ctime == draft->before->ctime;
}

/* ---- Blocks ---- */

static uint64_t kept_blocks(const struct plan *plan, uint32_t id)
{
    uint64_t blocks = 0;

    for (const struct run *run; (run = run_at(&plan->model->runs, id));
         id = run->next) {
        if (lookup_get(&plan->removed, id))
            continue;
        blocks += run->length;
        if (run_is_node(run))
            blocks += kept_blocks(plan, run->children);
    }
    return blocks;
}

static bool has_its_blocks(const struct tally *tally, const struct draft *draft)
{
    const struct plan *plan = tally->plan;
    const struct shape *shape = plan->shape;
    uint64_t added = lookup_get(&tally->new_blocks, draft->number);

    /* With these, an inode is charged for blocks that it does not map. */
    if (ext2fs_has_feature_bigalloc(shape->super) ||
        ext2fs_has_feature_ea_inode(shape->super) || !draft->after.mode)
        return true;

    uint64_t blocks = added + kept_blocks(plan, draft->before->runs);

    return (uint32_t)(blocks * (shape->block_size / SECTOR)) ==
           draft->after.sectors;
}

static bool is_taken(const struct plan *plan, const struct run *new)
{
    const struct runs *runs = &plan->model->runs;
    uint64_t at = new->start;

    for (uint32_t id; (id = runs_find(runs, at, run_end(new)));
         at = run_end(run_at(runs, id)))
        if (!lookup_get(&plan->removed, id) &&
            !run_is_ownerless(run_at(runs, id)) &&
            (new->kind != RUN_XATTR || run_at(runs, id)->kind != RUN_XATTR))
            return true;
    return false;
}

/* ---- The step ---- */

static bool is_touched(const struct plan *plan, const struct draft *draft)
{
    const struct inode *before = draft->before, *after = &draft->after;

    if (shape_is_private(plan->shape, draft->number) ||
        after->flags & EXT4_EA_INODE_FL)
        return false;
    return draft->reborn || draft->relinked || draft->remapped ||
           before->links != after->links || before->sectors != after->sectors;
}

static bool is_torn(const struct tally *tally)
{
    const struct plan *plan = tally->plan;

    EACH(item, plan->items)
        if (!item->id && is_taken(plan, &item->run))
            return true;
    EACH(draft, plan->drafts)
        if (is_touched(plan, *draft) &&
            !(has_its_names(tally, *draft) && has_its_blocks(tally, *draft)))
            return true;
    EACH(change, plan->changes)
        if (is_ahead_of_its_inode(plan, *change))
            return true;
    return *plan->damage;
}

bool plan_is_torn(const struct plan *plan)
{
    struct tally tally = {.plan = plan};

    EACH(line, plan->lines)
        if (!line->id)
            count(&tally.new_names, line->entry.inode, 1);
    EACH(item, plan->items)
        if (!item->id)
            count(&tally.new_blocks, item->run.inode, item->run.length);
    EACH(block, plan->blocks) {
        const struct run *run = run_holding(&plan->model->runs, *block);

        if (run->kind == RUN_DIRECTORY)
            count(&tally.read_sheets, run->inode, 1);
    }
    EACH(draft, plan->drafts)
        if ((*draft)->raw && (*draft)->after.flags & EXT4_INLINE_DATA_FL)
            count(&tally.read_sheets, (*draft)->number, 1);

    bool torn = is_torn(&tally);

    lookup_clear(&tally.new_names);
    lookup_clear(&tally.new_blocks);
    lookup_clear(&tally.read_sheets);
    return torn;
}
