/* The names in a fast commit. No record says where in its directory a name is,
 * so a new one goes on the loose sheet. The kernel may repeat a record. */
#include <sys/stat.h>

#include "view/plan/steps.h"

/* What a record says of a name. */
struct verdict {
    struct entry entry;
    size_t order;
    bool exists;
};

struct sorting {
    struct plan *plan;
    entry_vector come;
    struct lookup doomed;      /* Ids of names. */
    struct lookup directories; /* That change: 1 + how many names are doomed. */
};

/* ---- Which names come and go ---- */

static int by_entry(const void *a, const void *b)
{
    return plan_entry_order(&((const struct verdict *)a)->entry,
                            &((const struct verdict *)b)->entry);
}

static int by_entry_and_order(const void *a, const void *b)
{
    return by_entry(a, b)
               ?: ORDER(((const struct verdict *)a)->order,
                        ((const struct verdict *)b)->order);
}

typedef VECTOR(struct verdict) verdict_vector;

/* The last for each name, in order of inode. */
static verdict_vector list_verdicts(const struct plan *plan)
{
    verdict_vector all = {0}, last = {0};

    for (size_t i = 0; i < plan->fast->record_count; i++) {
        const struct journal_record *record = &plan->fast->records[i];
        struct entry entry = {record->inode, record->parent,
                              (const char *)record->data,
                              .length = record->size};

        if (shape_is_file(plan->shape, entry.parent) &&
            shape_is_file(plan->shape, entry.inode) &&
            plan_is_possible_entry(plan, &entry))
            PUSH(all,
                 (struct verdict){entry, i, record->kind != JOURNAL_UNLINK});
    }
    SORT(all, by_entry_and_order);
    EACH(verdict, all)
        if (verdict == &all.at[all.count - 1] || by_entry(verdict, verdict + 1))
            PUSH(last, *verdict);
    CLEAR(all);
    return last;
}

static void note_directory(struct sorting *sorting, uint32_t number,
                           size_t doomed)
{
    lookup_set(&sorting->directories, number,
               (lookup_get(&sorting->directories, number) ?: 1) + doomed);
}

/* Takes the verdicts on one inode. Returns whether it has a name afterwards. */
static bool judge(struct sorting *sorting, verdict_vector verdicts)
{
    const struct plan *plan = sorting->plan;
    uint32_t id = model_inode(plan->model, verdicts.at->entry.inode)->names;
    bool is_named = false;

    for (const struct name *name; (name = name_at(plan->model, id));
         id = name->alias) {
        struct verdict key = {.entry = entry_of(name)};
        struct verdict *verdict =
            bsearch(&key, verdicts.at, verdicts.count, sizeof key, by_entry);

        if (plan_has_reborn(plan, name->parent))
            continue;
        if (verdict && !verdict->exists) {
            lookup_set(&sorting->doomed, id, true);
            note_directory(sorting, name->parent, 1);
            continue;
        }
        is_named = true;
        if (verdict)
            verdict->exists = false; /* It need not come. */
    }
    EACH(verdict, verdicts) {
        if (!verdict->exists ||
            !S_ISDIR(plan_inode_after(plan, verdict->entry.parent)->mode))
            continue;
        is_named = true;
        PUSH(sorting->come, verdict->entry);
        note_directory(sorting, verdict->entry.parent, 0);
    }
    return is_named;
}

/* An inode that the kernel has freed has no record. */
static void judge_all(struct sorting *sorting)
{
    struct plan *plan = sorting->plan;
    verdict_vector verdicts = list_verdicts(plan);
    VECTOR(uint32_t) freed = {0};

    for (size_t i = 0; i < verdicts.count;) {
        verdict_vector own = {&verdicts.at[i], 0};
        uint32_t number = own.at->entry.inode;

        for (; i < verdicts.count && verdicts.at[i].entry.inode == number; i++)
            own.count++;
        if (!judge(sorting, own) && !plan_find_draft(plan, number))
            PUSH(freed, number);
    }
    EACH(number, freed)
        plan_end_inode(plan, *number);
    CLEAR(freed);
    CLEAR(verdicts);
}

/* ---- Sheets ---- */

/* Returns how many doomed names it had. */
static size_t sweep(struct sorting *sorting, uint32_t directory, uint32_t sheet,
                    entry_vector come)
{
    struct plan *plan = sorting->plan;
    uint64_t key = sheet_key(directory, sheet);
    uint32_t id = lookup_get(&plan->model->sheets, key);
    bool is_reborn = plan_has_reborn(plan, directory);
    entry_vector entries = {0};
    size_t doomed = 0;

    for (const struct name *name; (name = name_at(plan->model, id));
         id = name->next) {
        if (is_reborn || lookup_get(&sorting->doomed, id))
            doomed++;
        else
            PUSH(entries, entry_of(name));
    }
    EACH(entry, come)
        PUSH(entries, *entry);
    if (doomed || come.count)
        plan_sheet(plan, key, entries);
    CLEAR(entries);
    return doomed;
}

/* A name does not know its sheet, so the doomed are looked for in each. */
static void sweep_directory(struct sorting *sorting, uint32_t number,
                            entry_vector come)
{
    struct plan *plan = sorting->plan;
    const entry_vector none = {0};
    size_t left = plan_has_reborn(plan, number)
                      ? SIZE_MAX
                      : lookup_get(&sorting->directories, number) - 1;

    PUSH(plan->foreseen, shape_table_block(plan->shape, number));
    left -= sweep(sorting, number, SHEET_LOOSE, come);
    left -= sweep(sorting, number, SHEET_INLINE, none);
    if (!left)
        return;

    run_vector content =
        model_content(plan->model, model_inode(plan->model, number));

    EACH(run, content) {
        if (run->kind != RUN_DIRECTORY || run->unwritten)
            continue;
        for (uint32_t i = 0;
             left && i < run->length && run->logical + i < SHEET_LOOSE; i++) {
            size_t doomed = sweep(sorting, number, run->logical + i, none);

            if (doomed)
                PUSH(plan->foreseen, run->start + i);
            left -= doomed;
        }
    }
    CLEAR(content);
}

static int by_parent(const void *a, const void *b)
{
    return ORDER(((const struct entry *)a)->parent,
                 ((const struct entry *)b)->parent);
}

static void sweep_all(struct sorting *sorting)
{
    entry_vector come = sorting->come;

    SORT(come, by_parent);
    for (size_t i = 0; i < come.count;) {
        entry_vector own = {&come.at[i], 0};

        for (; i < come.count && come.at[i].parent == own.at->parent; i++)
            own.count++;
        sweep_directory(sorting, own.at->parent, own);
        lookup_set(&sorting->directories, own.at->parent, 0);
    }
    EACH(directory, sorting->directories)
        if (directory->value)
            sweep_directory(sorting, directory->key, (entry_vector){0});
}

void plan_loose_names(struct plan *plan)
{
    struct sorting sorting = {.plan = plan};

    judge_all(&sorting);
    EACH(draft, plan->drafts)
        if ((*draft)->reborn && S_ISDIR((*draft)->before->mode))
            note_directory(&sorting, (*draft)->number, 0);
    sweep_all(&sorting);
    CLEAR(sorting.come);
    lookup_clear(&sorting.doomed);
    lookup_clear(&sorting.directories);
}
