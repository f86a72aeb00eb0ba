/* The second step: the lists of runs below the inodes that were read, below the
 * nodes that are new, and below whatever those bring in. */
#include "view/plan/nodes.h"
#include "view/plan/steps.h"
#include "view/plan/xattrs.h"

/* Returns the next of its list. */
static uint32_t remove_run(struct plan *plan, uint32_t id)
{
    const struct run *run = run_at(&plan->model->runs, id);

    lookup_set(&plan->removed, id, true);
    if (run_is_node(run))
        for (uint32_t child = run->children; child;)
            child = remove_run(plan, child);
    return run->next;
}

static bool can_keep(const struct plan *plan, const struct run *old,
                     const struct run *new)
{
    if (old->start != new->start || old->length != new->length ||
        old->logical != new->logical || old->kind != new->kind ||
        old->level != new->level || old->unwritten != new->unwritten)
        return false;
    if (old->kind != RUN_XATTR)
        return !old->hidden;

    const struct run *shown = run_holding(&plan->model->runs, old->start);

    return !lookup_get(&plan->is_new, old->start) && shown &&
           shown->kind == RUN_XATTR && shown->digest == old->digest;
}

void plan_rewrite(struct plan *plan, struct rewrite rewrite, run_vector list)
{
    const struct runs *runs = &plan->model->runs;
    size_t removed = plan->removed.used, kept = 0;
    uint32_t id = rewrite.new_node ? 0
                  : rewrite.node   ? run_at(runs, rewrite.node)->children
                                   : rewrite.draft->before->runs;

    while (id && rewrite.draft->reborn)
        id = remove_run(plan, id);
    rewrite.first = plan->items.count;
    rewrite.count = list.count;
    EACH(new, list) {
        struct item item = {.run = *new};

        for (const struct run *old; !item.id && (old = run_at(runs, id)) &&
                                    old->logical <= new->logical;) {
            if (can_keep(plan, old, new)) {
                item = (struct item){*old, id};
                id = old->next;
                kept++;
            } else {
                id = remove_run(plan, id);
            }
        }
        if (item.id && item.run.kind == RUN_XATTR)
            rewrite.draft->after.xattrs += item.run.digest;
        PUSH(plan->items, item);
    }
    while (id)
        id = remove_run(plan, id);

    if (kept == list.count && plan->removed.used == removed) {
        plan->items.count = rewrite.first;
    } else {
        rewrite.draft->remapped = true;
        PUSH(plan->rewrites, rewrite);
    }
}

static void rewrite_inodes(struct plan *plan, run_vector *list)
{
    EACH(draft, plan->drafts) {
        list->count = 0;
        nodes_of_inode(plan, *draft, list);
        plan_rewrite(plan, (struct rewrite){.draft = *draft}, *list);
    }
}

struct altered_node {
    uint32_t id;
    uint8_t level;
};

static int highest_first(const void *a, const void *b)
{
    return ORDER(((const struct altered_node *)b)->level,
                 ((const struct altered_node *)a)->level);
}

/* From the top down, for a node may have been cut off above. */
static int rewrite_altered_nodes(struct plan *plan, run_vector *list,
                                 struct storm_error *error)
{
    const struct runs *runs = &plan->model->runs;
    VECTOR(struct altered_node) nodes = {0};
    int err = 0;

    EACH(block, plan->blocks) {
        uint32_t id = runs_find(runs, *block, *block + 1);

        if (run_is_node(run_at(runs, id)))
            PUSH(nodes, (struct altered_node){id, run_at(runs, id)->level});
    }
    SORT(nodes, highest_first);
    EACH(altered, nodes) {
        const struct run *node = run_at(runs, altered->id);

        if (err || lookup_get(&plan->removed, altered->id))
            continue;

        struct draft *draft = plan_draft(plan, node->inode);

        list->count = 0;
        nodes_below(plan, draft, node, list);
        plan_rewrite(plan, (struct rewrite){draft, .node = altered->id}, *list);
        err = plan_check_size(plan, 0, error);
    }
    CLEAR(nodes);
    return err;
}

/* The model's run for a block of attributes that is known and not new. */
static const struct run *known_xattrs(const struct plan *plan, uint64_t block)
{
    const struct run *run = run_holding(&plan->model->runs, block);

    return run && run->kind == RUN_XATTR && !stock_get(&plan->stock, block)
               ? run
               : NULL;
}

static bool needs_block(const struct plan *plan, const struct item *item)
{
    if (item->id)
        return false;
    return run_is_node(&item->run) || (item->run.kind == RUN_XATTR &&
                                       !known_xattrs(plan, item->run.start));
}

static void expand(struct plan *plan, size_t index, run_vector *list)
{
    struct run *run = &plan->items.at[index].run;

    if (run->kind == RUN_XATTR) {
        const struct run *known = known_xattrs(plan, run->start);

        run->digest =
            known ? known->digest
                  : xattrs_of_block(plan->shape,
                                    stock_get(&plan->stock, run->start));
        plan_draft(plan, run->inode)->after.xattrs += run->digest;
    } else if (run_is_node(run)) {
        struct draft *draft = plan_draft(plan, run->inode);

        list->count = 0;
        nodes_below(plan, draft, run, list);
        plan_rewrite(plan, (struct rewrite){draft, .new_node = index + 1},
                     *list);
    }
}

/* A level of every tree at a time, so that the reads go out together. */
static int expand_new_items(struct plan *plan, run_vector *list,
                            struct storm_error *error)
{
    for (size_t first = 0, end; first < plan->items.count; first = end) {
        end = plan->items.count;
        for (size_t i = first; i < end; i++)
            if (needs_block(plan, &plan->items.at[i]))
                stock_want(&plan->stock, plan->items.at[i].run.start);
        if (stock_fetch(&plan->stock, error) < 0)
            return -error->code;
        for (size_t i = first; i < end; i++) {
            if (!plan->items.at[i].id)
                expand(plan, i, list);
            if (plan_check_size(plan, 0, error) < 0)
                return -error->code;
        }
    }
    return 0;
}

int plan_trees(struct plan *plan, struct storm_error *error)
{
    run_vector list = {0};

    rewrite_inodes(plan, &list);

    int err = rewrite_altered_nodes(plan, &list, error)
                  ?: expand_new_items(plan, &list, error);

    CLEAR(list);
    return err;
}
