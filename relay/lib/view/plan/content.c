/* The third step: the content that each inode gains and loses. Extents that
 * only split, merge or move to another node come to nothing here. */
#include "view/plan/steps.h"

static int by_inode_and_start(const void *a, const void *b)
{
    const struct run *x = a, *y = b;

    return ORDER(x->inode, y->inode) ?: ORDER(x->start, y->start);
}

static bool is_shifted(const struct run *a, const struct run *b)
{
    return a->start - a->logical != b->start - b->logical;
}

/* A file's blocks may shift within it, and still be the same content. */
static bool is_same_content(const struct plan *plan, const struct run *a,
                            const struct run *b)
{
    return !a->unwritten && !b->unwritten && a->kind == b->kind &&
           !plan_find_draft(plan, a->inode)->reborn &&
           (a->kind == RUN_DATA || !is_shifted(a, b));
}

static void keep_part(run_vector *result, const struct run *run, uint64_t start,
                      uint64_t end)
{
    struct run part = *run;

    part.start = start;
    part.length = end - start;
    part.logical += start - run->start;
    if (start < end)
        PUSH(*result, part);
}

/* The written content of a that is not also in b. */
static run_vector subtract(struct plan *plan, run_vector a, run_vector b)
{
    run_vector result = {0};
    size_t next = 0;

    EACH(run, a) {
        uint64_t from = run->start;

        if (run->unwritten)
            continue;
        for (; next < b.count && b.at[next].inode <= run->inode; next++) {
            const struct run *other = &b.at[next];

            if (other->inode < run->inode || run_end(other) <= from)
                continue;
            if (other->start >= run_end(run))
                break;
            if (is_same_content(plan, run, other)) {
                plan_draft(plan, run->inode)->lost |= is_shifted(run, other);
                keep_part(&result, run, from, MAX(from, other->start));
                from = MIN(run_end(other), run_end(run));
            }
            if (run_end(other) > run_end(run))
                break;
        }
        keep_part(&result, run, from, run_end(run));
    }
    return result;
}

static void note_effects(struct plan *plan)
{
    EACH(run, plan->added) {
        struct draft *draft = plan_draft(plan, run->inode);

        if (!draft->added_count++)
            draft->first_added = run - plan->added.at;
    }
    EACH(run, plan->lost) {
        plan_draft(plan, run->inode)->lost = true;
        plan->reshapes |= run->kind == RUN_JOURNAL;
    }
    if (plan->source == PLAN_INDEX)
        return;
    EACH(run, plan->gained) {
        const struct run *old = run_holding(&plan->model->runs, run->start);
        struct draft *draft = plan_draft(plan, run->inode);

        draft->gained = true;
        plan->reshapes |= run->kind == RUN_JOURNAL;
        /* To defragment a file gives its blocks to one with no name. */
        plan->reuses_early |= old && old->kind == RUN_DATA && !old->unwritten &&
                              draft->after.links;
    }
}

void plan_content(struct plan *plan)
{
    run_vector removed = {0};

    EACH(entry, plan->removed) {
        const struct run *run =
            entry->value ? run_at(&plan->model->runs, entry->key) : NULL;

        if (run && run_is_content(run))
            PUSH(removed, *run);
    }
    EACH(item, plan->items)
        if (!item->id && run_is_content(&item->run))
            PUSH(plan->added, item->run);
    SORT(removed, by_inode_and_start);
    SORT(plan->added, by_inode_and_start);
    plan->gained = subtract(plan, plan->added, removed);
    plan->lost = subtract(plan, removed, plan->added);
    CLEAR(removed);
    note_effects(plan);
}

const struct run *plan_content_at(const struct plan *plan,
                                  const struct draft *draft, uint32_t logical)
{
    for (size_t i = 0; i < draft->added_count; i++)
        if (run_covers(&plan->added.at[draft->first_added + i], logical))
            return &plan->added.at[draft->first_added + i];

    uint32_t id = model_content_at(plan->model, draft->before, logical);

    return lookup_get(&plan->removed, id) ? NULL
                                          : run_at(&plan->model->runs, id);
}
