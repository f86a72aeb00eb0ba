/* Alters the model as a plan says. */
#include <sys/stat.h>

#include "view/plan/steps.h"

static void rewrite_list(struct plan *plan, struct runs *runs,
                         const struct rewrite *rewrite)
{
    uint32_t node = rewrite->new_node ? plan->items.at[rewrite->new_node - 1].id
                                      : rewrite->node;
    uint32_t *link =
        node ? &run_at(runs, node)->children : &rewrite->draft->after.runs;
    bool clashed = false;

    for (size_t i = 0; i < rewrite->count; i++) {
        struct item *item = &plan->items.at[rewrite->first + i];

        if (!item->id)
            item->id = runs_add(runs, &item->run, &clashed);
        *link = item->id;
        link = &run_at(runs, item->id)->next;
    }
    *link = 0;
    /* In place, a block may be claimed before its former owner lets go. */
    if (clashed && plan->source != PLAN_IN_PLACE &&
        !ext2fs_has_feature_shared_blocks(plan->shape->super))
        plan_damage(plan, rewrite->draft->number, 0,
                    "a block that is used twice");
}

static void apply_runs(struct plan *plan, struct runs *runs)
{
    EACH(id, plan->removed)
        if (id->value)
            runs_remove(runs, id->key);
    EACH(rewrite, plan->rewrites)
        rewrite_list(plan, runs, rewrite);
    if (plan->source == PLAN_IN_PLACE)
        runs_reveal(runs);
}

static void drop_aliases(const struct plan *plan, struct model *model,
                         struct draft *draft)
{
    for (uint32_t *link = &draft->after.names; *link;) {
        struct name *name = name_at(model, *link);

        if (lookup_get(&plan->erased, *link))
            *link = name->alias;
        else
            link = &name->alias;
    }
}

static void rewrite_sheet(struct plan *plan, struct model *model,
                          const struct sheet *sheet)
{
    uint32_t first, *link = &first;

    for (size_t i = 0; i < sheet->count; i++) {
        struct line *line = &plan->lines.at[sheet->first + i];

        if (!line->id) {
            struct inode *inode = &plan_draft(plan, line->entry.inode)->after;

            line->id = model_add_name(model, &line->entry);
            name_at(model, line->id)->alias = inode->names;
            inode->names = line->id;
        }
        *link = line->id;
        link = &name_at(model, line->id)->next;
    }
    *link = 0;
    lookup_set(&model->sheets, sheet->key, first);
}

static void apply_names(struct plan *plan, struct model *model)
{
    if (plan->erased.used)
        EACH(draft, plan->drafts)
            if ((*draft)->relinked)
                drop_aliases(plan, model, *draft);
    /* A new entry may borrow the text of one that is erased. */
    EACH(sheet, plan->sheets)
        rewrite_sheet(plan, model, sheet);
    EACH(id, plan->erased)
        if (id->value)
            model_remove_name(model, id->key);
}

static bool is_file(const struct plan *plan, uint32_t number,
                    const struct inode *inode)
{
    return inode->mode && !(inode->flags & EXT4_EA_INODE_FL) &&
           !shape_is_private(plan->shape, number);
}

void plan_apply(struct plan *plan, struct model *model)
{
    apply_runs(plan, &model->runs);
    apply_names(plan, model);
    plan_apply_foreseen(plan, model);
    EACH(each, plan->drafts) {
        struct draft *draft = *each;
        uint32_t number = draft->number;

        /* The order of its names may have changed. */
        plan->renames |= draft->relinked && !S_ISDIR(draft->after.mode) &&
                         draft->after.links > 1;
        model->files += is_file(plan, number, &draft->after) -
                        is_file(plan, number, model_inode(model, number));
        if (plan->source != PLAN_COMMIT || plan->fast)
            draft->after.fingerprint = 0;
        model_set_inode(model, number, &draft->after);
        draft->before = NULL;
    }
}
