/* The last step: what the plan means to an observer. */
#include <sys/stat.h>

#include "view/model/path.h"
#include "view/plan/steps.h"
#include "view/plan/xattrs.h"

/* The flags that the file system sets by itself. */
#define LAYOUT_FLAGS                                                           \
    (EXT2_INDEX_FL | EXT4_HUGE_FILE_FL | EXT4_EXTENTS_FL |                     \
     EXT4_INLINE_DATA_FL | EOFBLOCKS_FL)
#define EOFBLOCKS_FL 0x00400000

struct telling {
    struct plan *plan;
    entry_vector gone, come;  /* In order of inode, parent and name. */
    struct lookup first_come; /* By inode: an entry of come. */
    struct lookup first_kept; /* By inode that loses its first name: an id. */
    /* The first runs of the last inode that was told of: it may have many names
     * and many runs. */
    const struct draft *started;
    const struct run *old_first, *new_first;
    struct storm_error *error;
    int err;
};

/* A change, and all that it points to. */
struct told {
    struct storm_change change;
    struct storm_file_info before, after;
    char texts[];
};

/* ---- One change ---- */

static bool name_after(const void *context, uint32_t inode, struct entry *entry)
{
    const struct telling *telling = context;
    const struct model *model = telling->plan->model;
    const struct entry *new = lookup_pointer(&telling->first_come, inode);
    uint32_t id = model_inode(model, inode)->names;

    if (lookup_get(&telling->plan->erased, id))
        id = lookup_get(&telling->first_kept, inode);
    if (new || id)
        *entry = new ? *new : entry_of(name_at(model, id));
    return new || id;
}

static struct storm_file file_of(const struct plan *plan, uint32_t number,
                                 const struct inode *inode)
{
    return (struct storm_file){plan->filesystem, number, inode->generation};
}

static uint64_t start_of(const struct plan *plan, const struct run *run)
{
    uint64_t volume_offset = 0;

    if (run && !run->unwritten)
        layout_map(plan->stock.device->area,
                   run->start * plan->shape->block_size, &volume_offset);
    return volume_offset;
}

/* Where the target of a symbolic link is, unless that is in its inode. */
static uint64_t target_block(const struct plan *plan, const struct draft *draft)
{
    const struct run *run = plan_content_at(plan, draft, 0);

    return run ? run->start : 0;
}

static bool has_target(const struct draft *draft)
{
    return S_ISLNK(draft->after.mode) && draft->reborn &&
           !(draft->after.flags & EXT4_ENCRYPT_FL);
}

/* Returns a string to be freed, or NULL. */
static char *read_target(const struct plan *plan, const struct draft *draft,
                         const struct run *first)
{
    if (!has_target(draft))
        return NULL;

    const struct ext2_inode *inode = (const void *)draft->raw;
    size_t size = MIN(draft->after.size, plan->shape->block_size);
    size_t head = MIN(size, sizeof inode->i_block);

    if (first)
        return memcpy(zeroed(size + 1), stock_get(&plan->stock, first->start),
                      size);
    if (head == sizeof inode->i_block &&
        !(draft->after.flags & EXT4_INLINE_DATA_FL))
        return NULL;

    struct xattrs xattrs = xattrs_of_inode(plan->shape, draft->raw);
    char *target = zeroed(size + 1);

    memcpy(target, inode->i_block, head);
    if (xattrs.inline_size)
        memcpy(target + head, xattrs.inline_data,
               MIN(size - head, xattrs.inline_size));
    return target;
}

static const char *keep_text(char **at, const char *text)
{
    const char *kept = text ? *at : NULL;

    if (text)
        *at = stpcpy(*at, text) + 1;
    return kept;
}

static void find_first_runs(struct telling *telling, const struct draft *draft)
{
    const struct model *model = telling->plan->model;

    if (telling->started == draft)
        return;
    telling->started = draft;
    telling->old_first =
        run_at(&model->runs, model_content_at(model, draft->before, 0));
    telling->new_first = plan_content_at(telling->plan, draft, 0);
}

/* old is the name that goes. new is the one that comes or stays; with neither,
 * the change is to the root. */
static void tell(struct telling *telling, const struct draft *draft,
                 struct storm_change change, const struct entry *old,
                 const struct entry *new)
{
    struct plan *plan = telling->plan;
    bool is_deletion = change.kind == STORM_DELETE;
    struct path old_path, new_path;

    if (telling->err)
        return;
    find_first_runs(telling, draft);
    old_path.length = new_path.length = 0;
    if (old)
        path_spell(&old_path, old, path_model_name, plan->model);
    if (!is_deletion)
        path_spell(&new_path, new, name_after, telling);

    char *target = change.kind == STORM_CREATE
                       ? read_target(plan, draft, telling->new_first)
                       : NULL;
    size_t size = sizeof(struct told) + old_path.length + new_path.length +
                  (target ? strlen(target) : 0) + 3;
    struct told *told = storm_allocate(size);
    char *texts = told->texts;

    change.file = file_of(plan, draft->number,
                          is_deletion ? draft->before : &draft->after);
    change.path =
        keep_text(&texts, is_deletion ? old_path.text : new_path.text);
    change.old_path = keep_text(&texts, old && new ? old_path.text : NULL);
    change.target = keep_text(&texts, target);
    free(target);
    if (!draft->reborn || is_deletion) {
        told->before = info_of(draft->before);
        change.before = &told->before;
        change.old_start = start_of(plan, telling->old_first);
    }
    if (!draft->reborn || !is_deletion) {
        told->after = info_of(&draft->after);
        change.after = &told->after;
        change.new_start = start_of(plan, telling->new_first);
    }
    told->change = change;
    PUSH(plan->changes, &told->change);
    plan->told_bytes += size;
    telling->err = plan_check_size(plan, 0, telling->error);
}

/* ---- Names ---- */

int plan_entry_order(const void *a, const void *b)
{
    const struct entry *x = a, *y = b;

    return ORDER(x->inode, y->inode)       ?: ORDER(x->parent, y->parent)
           ?: ORDER(x->length, y->length) ?: memcmp(x->text, y->text, x->length);
}

/* A name that stays while its inode is reborn goes, and comes anew. */
static void list_names(struct telling *telling)
{
    const struct plan *plan = telling->plan;

    EACH(id, plan->erased)
        if (id->value)
            PUSH(telling->gone, entry_of(name_at(plan->model, id->key)));
    EACH(line, plan->lines)
        if (!line->id)
            PUSH(telling->come, line->entry);
    EACH(draft, plan->drafts) {
        uint32_t id = (*draft)->reborn ? (*draft)->before->names : 0;

        for (const struct name *name; (name = name_at(plan->model, id));
             id = name->alias) {
            if (lookup_get(&plan->erased, id))
                continue;
            PUSH(telling->gone, entry_of(name));
            PUSH(telling->come, entry_of(name));
        }
    }
    SORT(telling->gone, plan_entry_order);
    SORT(telling->come, plan_entry_order);
    EACH(entry, telling->come)
        lookup_set(&telling->first_come, entry->inode, (uintptr_t)entry);
}

static void find_kept_names(struct telling *telling)
{
    const struct plan *plan = telling->plan;

    EACH(draft, plan->drafts) {
        uint32_t first = (*draft)->before->names, id = first;

        while (id && (*draft)->relinked && lookup_get(&plan->erased, id))
            id = name_at(plan->model, id)->alias;
        if (id != first)
            lookup_set(&telling->first_kept, (*draft)->number, id);
    }
}

/* Sorts out the entries that only move within their directory, and those of
 * inodes that are not in use. */
static void sift(const struct telling *telling, entry_vector *gone,
                 entry_vector *come)
{
    const struct plan *plan = telling->plan;

    for (size_t i = 0, j = 0;
         i < telling->gone.count || j < telling->come.count;) {
        int order =
            i == telling->gone.count ? 1
            : j == telling->come.count
                ? -1
                : plan_entry_order(&telling->gone.at[i], &telling->come.at[j]);
        const struct entry *old = order <= 0 ? &telling->gone.at[i++] : NULL;
        const struct entry *new = order >= 0 ? &telling->come.at[j++] : NULL;

        if (old && new && !plan_has_reborn(plan, old->inode) &&
            !plan_has_reborn(plan, old->parent))
            continue;
        if (old && model_inode(plan->model, old->inode)->mode)
            PUSH(*gone, *old);
        if (new &&plan_inode_after(plan, new->inode)->mode)
            PUSH(*come, *new);
    }
}

/* Where one life of an inode loses a name and gains one, it was renamed. */
static void tell_names(struct telling *telling)
{
    entry_vector gone = {0}, come = {0};

    sift(telling, &gone, &come);
    for (size_t i = 0, j = 0; i < gone.count || j < come.count;) {
        int order = i == gone.count ? 1
                    : j == come.count
                        ? -1
                        : ORDER(gone.at[i].inode, come.at[j].inode);
        const struct draft *draft = plan_find_draft(
            telling->plan, order <= 0 ? gone.at[i].inode : come.at[j].inode);

        if (!order && draft->reborn)
            order = -1;

        const struct entry *old = order <= 0 ? &gone.at[i++] : NULL;
        const struct entry *new = order >= 0 ? &come.at[j++] : NULL;
        uint32_t kind = !new ? STORM_DELETE : old ? STORM_RENAME : STORM_CREATE;

        tell(telling, draft, (struct storm_change){.kind = kind}, old, new);
        telling->plan->renames |= !draft->reborn;
    }
    CLEAR(gone);
    CLEAR(come);
}

/* ---- Content and attributes ---- */

static struct storm_access access_to(const struct plan *plan,
                                     const struct run *run, enum storm_op op)
{
    uint64_t size = plan->shape->block_size;

    return (struct storm_access){
        .op = op,
        .file = file_of(plan, run->inode, plan_inode_after(plan, run->inode)),
        .file_offset = run->logical * size,
        .length = run->length * size,
        .volume_offset = run->start * size,
        .fresh = true,
    };
}

/* Only a digest of the old content is known, so to cut it short is a write too.
 * What leaves the inode for a written block is told with that block. */
static void tell_inline_write(struct plan *plan, const struct draft *draft)
{
    const struct inode *after = &draft->after;
    uint32_t old = draft->reborn ? 0 : draft->before->content;
    struct storm_access access = {STORM_WRITE,
                                  file_of(plan, draft->number, after),
                                  .length = after->size, .fresh = true};

    if (after->content == old || !S_ISREG(after->mode) || !after->size)
        return;
    if (!(after->flags & EXT4_INLINE_DATA_FL)) {
        const struct run *first = plan_content_at(plan, draft, 0);

        if (first && !first->unwritten)
            return;
        access.op = STORM_ZERO;
        access.length = MIN(after->size, draft->before->size);
    }
    PUSH(plan->writes, access);
}

/* Returns whether it grew with no write. If the new end is in a block that it
 * had, the data may yet come, and the growth is noted as zeroes. */
static bool examine_growth(struct plan *plan, const struct draft *draft)
{
    if (draft->after.flags & EXT4_INLINE_DATA_FL)
        return draft->after.content == draft->before->content;

    uint32_t last = (draft->after.size - 1) / plan->shape->block_size;
    const struct run *run = plan_content_at(plan, draft, last);

    if (!run)
        return true;

    struct run block = {run->start + (last - run->logical), 1, last,
                        .inode = draft->number};

    if (run->unwritten || !draft->gained)
        PUSH(plan->growths, access_to(plan, &block, STORM_ZERO));
    return false;
}

static bool is_truncated(struct plan *plan, const struct draft *draft)
{
    if (!S_ISREG(draft->after.mode))
        return false;
    return draft->lost || draft->after.size < draft->before->size ||
           (draft->after.size > draft->before->size &&
            examine_growth(plan, draft));
}

static uint32_t changed_attributes(const struct draft *draft)
{
    const struct inode *a = draft->before, *b = &draft->after;

    return (a->mode != b->mode ? STORM_ATTR_MODE : 0) |
           (a->uid != b->uid ? STORM_ATTR_OWNER : 0) |
           (a->gid != b->gid ? STORM_ATTR_GROUP : 0) |
           ((a->flags ^ b->flags) & ~LAYOUT_FLAGS ? STORM_ATTR_FLAGS : 0) |
           (a->xattrs != b->xattrs ? STORM_ATTR_XATTR : 0) |
           (draft->mtime_forged ? STORM_ATTR_MTIME : 0);
}

static void tell_file(struct telling *telling, const struct draft *draft)
{
    struct entry entry, *name = draft->number == ROOT_INODE ? NULL : &entry;

    tell_inline_write(telling->plan, draft);
    if (draft->reborn || !draft->after.mode)
        return;

    bool truncated = is_truncated(telling->plan, draft);
    uint32_t attributes = changed_attributes(draft);

    if (!(truncated || attributes) ||
        (name && !name_after(telling, draft->number, name)))
        return;
    if (truncated)
        tell(telling, draft, (struct storm_change){.kind = STORM_TRUNCATE},
             NULL, name);
    if (attributes)
        tell(telling, draft,
             (struct storm_change){STORM_ATTR, .attributes = attributes}, NULL,
             name);
}

/* ---- The step ---- */

/* A directory comes before what is in it, and goes after. */
static int in_telling_order(const void *a, const void *b)
{
    static const int rank[] = {
        [STORM_DELETE] = 0,   [STORM_RENAME] = 1, [STORM_CREATE] = 2,
        [STORM_TRUNCATE] = 3, [STORM_ATTR] = 4,
    };
    const struct storm_change *x = *(struct storm_change *const *)a;
    const struct storm_change *y = *(struct storm_change *const *)b;

    return ORDER(rank[x->kind], rank[y->kind])
               ?: x->kind == STORM_DELETE ? strcmp(y->path, x->path)
                                          : strcmp(x->path, y->path);
}

int plan_changes(struct plan *plan, struct storm_error *error)
{
    struct telling telling = {.plan = plan, .error = error};

    EACH(draft, plan->drafts)
        if (has_target(*draft) && target_block(plan, *draft))
            stock_want(&plan->stock, target_block(plan, *draft));
    if (stock_fetch(&plan->stock, error) < 0)
        return -error->code;

    list_names(&telling);
    find_kept_names(&telling);
    tell_names(&telling);
    EACH(run, plan->gained)
        if (run->kind == RUN_DATA &&
            S_ISREG(plan_inode_after(plan, run->inode)->mode))
            PUSH(plan->writes, access_to(plan, run, STORM_WRITE));
    EACH(draft, plan->drafts)
        tell_file(&telling, *draft);
    SORT(plan->changes, in_telling_order);

    CLEAR(telling.gone);
    CLEAR(telling.come);
    lookup_clear(&telling.first_come);
    lookup_clear(&telling.first_kept);
    return telling.err;
}
