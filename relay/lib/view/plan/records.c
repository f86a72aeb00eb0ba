/* A fast commit has no blocks. Its records tell of inodes, of ranges of their
 * content, and of names (loose.c), and the next full commit brings the blocks.
 *
 * So what the records alter is only foreseen: those blocks are read with that
 * commit, whether or not it has them, and the model is the disk's again.
 */
#include <sys/stat.h>

#include "view/plan/steps.h"

/* ---- Inodes ---- */

/* A symbolic link has no record of its target, so it waits for the blocks. */
static void read_inode(struct plan *plan, const struct journal_record *record)
{
    size_t size = plan->shape->inode_size;
    uint8_t *raw = zeroed(size);

    PUSH(plan->stock.buffers, raw);
    memcpy(raw, record->data, MIN(record->size, size));

    struct draft *draft = plan_read_inode(plan, record->inode, raw);

    if (draft->reborn && S_ISLNK(draft->after.mode))
        plan_end_inode(plan, draft->number);
}

static void read_inodes(struct plan *plan)
{
    for (size_t i = plan->fast->record_count; i--;) {
        const struct journal_record *record = &plan->fast->records[i];

        if (record->kind == JOURNAL_INODE &&
            shape_is_file(plan->shape, record->inode) &&
            !plan_find_draft(plan, record->inode))
            read_inode(plan, record);
    }
}

/* ---- Content ---- */

/* A range with a start of 0 is a hole. */
static bool is_possible(const struct plan *plan, const struct run *range)
{
    const struct draft *draft = plan_find_draft(plan, range->inode);

    return draft && S_ISREG(draft->after.mode) && range->length &&
           range->length - 1 <= UINT32_MAX - range->logical &&
           (!range->start ||
            shape_contains(plan->shape, range->start, range->length));
}

static int by_inode_and_logical(const void *a, const void *b)
{
    const struct run *x = a, *y = b;

    return ORDER(x->inode, y->inode) ?: ORDER(x->logical, y->logical);
}

static run_vector list_ranges(const struct plan *plan)
{
    run_vector ranges = {0};

    for (size_t i = 0; i < plan->fast->record_count; i++) {
        const struct journal_record *record = &plan->fast->records[i];
        struct run range = {record->physical, record->length, record->logical,
                            record->inode, .unwritten = record->unwritten};

        if (is_possible(plan, &range))
            PUSH(ranges, range);
    }
    SORT(ranges, by_inode_and_logical);
    return ranges;
}

static uint64_t logical_end(const struct run *run)
{
    return (uint64_t)run->logical + run->length;
}

/* Takes what old has from one block of the file up to another, and drops the
 * runs that end there. */
static void take_old(run_vector *list, run_vector *old, uint64_t from,
                     uint64_t to)
{
    for (; old->count && old->at->logical < to; old->at++, old->count--) {
        struct run part = *old->at;
        uint64_t first = MAX(from, part.logical);
        uint64_t end = MIN(to, logical_end(&part));

        part.start += first - part.logical;
        part.logical = first;
        part.length = end - first;
        if (first < end)
            PUSH(*list, part);
        if (logical_end(old->at) > to)
            break;
    }
}

/* The records do not tell of the tree, so the content becomes one list. */
static void lay_over(struct plan *plan, struct draft *draft, run_vector ranges)
{
    const struct runs *runs = &plan->model->runs;
    const struct inode *base =
        draft->reborn ? &(struct inode){0} : draft->before;
    run_vector content = model_content(plan->model, base);
    run_vector old = content, list = {0};
    uint64_t done = 0;

    EACH(range, ranges) {
        if (range->logical < done)
            continue;
        take_old(&list, &old, done, range->logical);
        if (range->start)
            PUSH(list, *range);
        done = logical_end(range);
    }
    take_old(&list, &old, done, UINT64_MAX);
    for (const struct run *run = run_at(runs, base->runs); run;
         run = run_at(runs, run->next))
        if (run->kind == RUN_XATTR)
            PUSH(list, *run);
    plan_rewrite(plan, (struct rewrite){.draft = draft}, list);
    CLEAR(content);
    CLEAR(list);
}

static int by_number(const void *a, const void *b)
{
    return ORDER((*(struct draft *const *)a)->number,
                 (*(struct draft *const *)b)->number);
}

static int read_ranges(struct plan *plan, struct storm_error *error)
{
    run_vector ranges = list_ranges(plan);
    size_t next = 0;
    int err = 0;

    SORT(plan->drafts, by_number);
    for (size_t i = 0; i < plan->drafts.count && !err; i++) {
        struct draft *draft = plan->drafts.at[i];
        run_vector own = {0};

        for (; next < ranges.count && ranges.at[next].inode == draft->number;
             next++)
            if (!own.count++)
                own.at = &ranges.at[next];
        if (own.count || draft->reborn)
            lay_over(plan, draft, own);
        /* No record tells of extended attributes. */
        if (!draft->reborn)
            draft->after.xattrs = draft->before->xattrs;
        err = plan_check_size(plan, 0, error);
    }
    CLEAR(ranges);
    return err;
}

int plan_records(struct plan *plan, struct storm_error *error)
{
    read_inodes(plan);
    plan_loose_names(plan);
    if (read_ranges(plan, error) < 0)
        return -error->code;
    plan_content(plan);
    EACH(draft, plan->drafts)
        PUSH(plan->foreseen, shape_table_block(plan->shape, (*draft)->number));
    return 0;
}

/* ---- The blocks come ---- */

/* In place, that is a replay after a crash. */
static bool brings_foreseen(const struct plan *plan)
{
    EACH(block, plan->blocks)
        if (lookup_get(&plan->model->foreseen, *block))
            return true;
    return plan->source == PLAN_COMMIT;
}

void plan_check_foreseen(struct plan *plan)
{
    const struct model *model = plan->model;

    plan->checks_foreseen = model->foreseen.used && brings_foreseen(plan);
    if (!plan->checks_foreseen)
        return;
    EACH(block, model->foreseen)
        if (block->value)
            plan_add_block(plan, block->key, NULL);
}

void plan_drop_loose_names(struct plan *plan)
{
    if (!plan->checks_foreseen)
        return;
    EACH(sheet, plan->model->loose)
        if (sheet->value)
            plan_sheet(plan, sheet->key, (entry_vector){0});
}

void plan_apply_foreseen(const struct plan *plan, struct model *model)
{
    if (plan->checks_foreseen) {
        lookup_clear(&model->foreseen);
        lookup_clear(&model->loose);
    }
    if (!plan->fast)
        return;
    EACH(block, plan->foreseen)
        lookup_set(&model->foreseen, *block, true);
    EACH(sheet, plan->sheets)
        if ((uint32_t)sheet->key == SHEET_LOOSE)
            lookup_set(&model->loose, sheet->key, true);
}
