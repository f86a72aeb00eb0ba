#include "view/claims.h"

#include <sys/stat.h>

#include "view/plan/steps.h"

/* A run that another's claim has hidden looked free, and may come back. */
static run_vector claimed_runs(const struct plan *plan)
{
    const struct runs *runs = &plan->model->runs;
    run_vector claims = {0};

    EACH(run, plan->gained)
        PUSH(claims, *run);
    EACH(item, plan->items)
        if (!item->id && !run_is_content(&item->run))
            PUSH(claims, item->run);
    EACH(id, runs->displaced)
        if (id->value)
            PUSH(claims, *run_at(runs, id->key));
    return claims;
}

static void note_resizing(struct claims *claims, const struct plan *plan,
                          const struct draft *draft)
{
    const struct inode *after = &draft->after;

    if (!draft->reborn && S_ISREG(after->mode) &&
        after->size != draft->before->size)
        PUSH(claims->resizings,
             (struct resizing){
                 {plan->filesystem, draft->number, after->generation},
                 draft->before->size,
                 after->size});
}

struct claims claims_gather(const struct storm_view *view,
                            const struct plan *plan)
{
    struct claims claims = {0};

    if (view->observer.claimed)
        claims.runs = claimed_runs(plan);
    if (view->observer.resized)
        EACH(draft, plan->drafts)
            note_resizing(&claims, plan, *draft);
    return claims;
}

/* Gives the part of a run on the volume that follows the done bytes. */
static bool next_range(const struct filesystem *fs, const struct run *run,
                       uint64_t *done, struct range *range)
{
    uint64_t size = fs->shape.block_size, left = run->length * size - *done;

    if (!left)
        return false;

    uint64_t room =
        layout_map(fs->device.area, run->start * size + *done, &range->offset);

    range->length = MIN(room, left);
    *done += range->length;
    return true;
}

/* A large file loses its name first, and its blocks over several commits. */
static void tell_release(struct storm_view *view, const struct filesystem *fs,
                         const struct plan *plan, const struct run *run)
{
    const struct draft *draft = plan_find_draft(plan, run->inode);
    struct range range;

    for (uint64_t done = 0; next_range(fs, run, &done, &range);)
        view->observer.released(view->context, range.offset, range.length,
                                draft->reborn || !draft->after.links);
}

void claims_tell(struct storm_view *view, const struct filesystem *fs,
                 const struct plan *plan, const struct claims *claims)
{
    struct range range;

    if (view->observer.released)
        EACH(run, plan->lost)
            tell_release(view, fs, plan, run);
    EACH(each, claims->resizings)
        view->observer.resized(view->context, each->file, each->before,
                               each->after);
    EACH(run, claims->runs)
        for (uint64_t done = 0; next_range(fs, run, &done, &range);)
            view->observer.claimed(view->context, range.offset, range.length);
}

void claims_clear(struct claims *claims)
{
    CLEAR(claims->runs);
    CLEAR(claims->resizings);
}
