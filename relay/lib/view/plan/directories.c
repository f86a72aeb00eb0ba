/* The fourth step: the entries in the blocks that directories gained, lost or
 * had rewritten. The index of a hashed directory looks like unused space, and
 * so needs no reading. */
#include <sys/stat.h>

#include "view/plan/steps.h"
#include "view/plan/xattrs.h"

#define ENTRY_HEAD 8
#define BIGGEST_BLOCK 65536
#define NO_BLOCK UINT64_MAX

/* ---- Sheets ---- */

/* Returns the next of its sheet. */
static uint32_t erase(struct plan *plan, uint32_t id)
{
    const struct name *name = name_at(plan->model, id);

    lookup_set(&plan->erased, id, true);
    plan_draft(plan, name->inode)->relinked = true;
    return name->next;
}

static bool can_keep(const struct name *old, const struct entry *new)
{
    return old->offset == new->offset && old->inode == new->inode &&
           old->length == new->length && old->encrypted == new->encrypted &&
           !memcmp(old->text, new->text, new->length);
}

void plan_sheet(struct plan *plan, uint64_t key, entry_vector entries)
{
    const struct draft *directory = plan_find_draft(plan, key >> 32);
    struct sheet sheet = {key, plan->lines.count, entries.count};
    uint32_t id = lookup_get(&plan->model->sheets, key);
    size_t erased = plan->erased.used, kept = 0;

    while (id && directory && directory->reborn)
        id = erase(plan, id);
    EACH(new, entries) {
        struct line line = {.entry = *new};

        for (const struct name *old; !line.id &&
                                     (old = name_at(plan->model, id)) &&
                                     old->offset <= new->offset;) {
            if (can_keep(old, new)) {
                line.id = id;
                id = old->next;
                kept++;
            } else {
                id = erase(plan, id);
            }
        }
        if (!line.id)
            plan_draft(plan, new->inode)->relinked = true;
        PUSH(plan->lines, line);
    }
    while (id)
        id = erase(plan, id);

    if (kept == entries.count && plan->erased.used == erased)
        plan->lines.count = sheet.first;
    else
        PUSH(plan->sheets, sheet);
}

/* ---- Entries ---- */

static bool is_dots(const struct entry *entry)
{
    return entry->length <= 2 && !memcmp(entry->text, "..", entry->length);
}

static bool is_possible(const struct plan *plan, const struct entry *entry)
{
    return entry->inode <= plan->shape->super->s_inodes_count &&
           entry->inode != ROOT_INODE &&
           (entry->encrypted || !(memchr(entry->text, '/', entry->length) ||
                                  memchr(entry->text, 0, entry->length)));
}

bool plan_is_possible_entry(const struct plan *plan, const struct entry *entry)
{
    return !is_dots(entry) && is_possible(plan, entry);
}

static size_t record_length(const uint8_t *record, size_t size)
{
    size_t length = le16(record + 4);

    return size == BIGGEST_BLOCK && (!length || length == BIGGEST_BLOCK - 1)
               ? BIGGEST_BLOCK
               : length;
}

/* Returns false if it met damage. base is the offset of data in its sheet. */
static bool parse(const struct plan *plan, const struct draft *directory,
                  const uint8_t *data, size_t size, size_t base,
                  entry_vector *entries)
{
    bool whole = true;

    for (size_t at = 0, length; at + ENTRY_HEAD <= size; at += length) {
        struct entry entry = {
            .inode = le32(data + at),
            .parent = directory->number,
            .text = (const char *)data + at + ENTRY_HEAD,
            .offset = base + at,
            .length = data[at + 6],
            .encrypted = directory->after.flags & EXT4_ENCRYPT_FL,
        };

        length = record_length(data + at, size);
        if (length % 4 || length < ENTRY_HEAD + (size_t)entry.length ||
            length > size - at)
            return false;
        if (!entry.inode || is_dots(&entry))
            continue;
        if (is_possible(plan, &entry))
            PUSH(*entries, entry);
        else
            whole = false;
    }
    return whole;
}

/* A block of the index has no tail, and no entries either. */
static bool checksum_fits(const struct plan *plan,
                          const struct draft *directory, const uint8_t *data)
{
    size_t tail = plan->shape->block_size - sizeof(struct ext2_dir_entry_tail);

    return plan_checksum_fits(plan, directory, data, tail,
                              le32(data + plan->shape->block_size - 4));
}

static void parse_block(struct plan *plan, const struct draft *directory,
                        uint64_t block, entry_vector *entries)
{
    const uint8_t *data = stock_get(&plan->stock, block);

    if (!plan_may_parse(plan, directory->number, block))
        return;

    bool whole =
        parse(plan, directory, data, plan->shape->block_size, 0, entries);

    if (entries->count && !checksum_fits(plan, directory, data)) {
        entries->count = 0;
        whole = false;
    }
    if (!whole)
        plan_damage(plan, directory->number, block,
                    "a damaged directory block");
}

/* In i_block the entries follow the number of the parent. */
static void parse_inline(struct plan *plan, const struct draft *directory,
                         entry_vector *entries)
{
    const struct ext2_inode *inode = (const void *)directory->raw;
    struct xattrs xattrs = xattrs_of_inode(plan->shape, directory->raw);

    if (!parse(plan, directory, (const uint8_t *)&inode->i_block[1],
               sizeof inode->i_block - 4, 0, entries) ||
        !parse(plan, directory, xattrs.inline_data, xattrs.inline_size,
               sizeof inode->i_block, entries))
        plan_damage(plan, directory->number, 0, "damaged entries");
}

/* ---- The step ---- */

static void read_inline_sheets(struct plan *plan, entry_vector *entries)
{
    for (size_t i = 0, count = plan->drafts.count; i < count; i++) {
        const struct draft *draft = plan->drafts.at[i];
        bool is_directory = S_ISDIR(draft->after.mode);

        if (!draft->raw || !(is_directory || S_ISDIR(draft->before->mode)))
            continue;
        entries->count = 0;
        if (is_directory && draft->after.flags & EXT4_INLINE_DATA_FL)
            parse_inline(plan, draft, entries);
        plan_sheet(plan, sheet_key(draft->number, SHEET_INLINE), *entries);
    }
}

static int add_sheets(const struct plan *plan, struct lookup *blocks,
                      run_vector runs, bool gained, struct storm_error *error)
{
    size_t visited = 0;

    EACH(run, runs) {
        if (run->kind != RUN_DIRECTORY)
            continue;
        visited += run->length;
        if (plan_check_size(plan, visited * 4 * sizeof *blocks->at, error) < 0)
            return -error->code;
        for (uint32_t i = 0; i < run->length && run->logical + i < SHEET_LOOSE;
             i++)
            lookup_set(blocks, sheet_key(run->inode, run->logical + i),
                       gained ? run->start + i : NO_BLOCK);
    }
    return 0;
}

/* Fills a table from the key of each sheet that changes to its block. */
static int find_sheets(const struct plan *plan, struct lookup *blocks,
                       struct storm_error *error)
{
    EACH(block, plan->blocks) {
        const struct run *run = run_holding(&plan->model->runs, *block);
        uint32_t sheet = run->logical + (*block - run->start);

        if (run->kind == RUN_DIRECTORY && sheet < SHEET_LOOSE)
            lookup_set(blocks, sheet_key(run->inode, sheet), *block);
    }
    return add_sheets(plan, blocks, plan->lost, false, error)
               ?: add_sheets(plan, blocks, plan->gained, true, error);
}

static int read_sheets(struct plan *plan, const struct lookup *blocks,
                       entry_vector *entries, struct storm_error *error)
{
    EACH(sheet, *blocks)
        if (sheet->value && sheet->value != NO_BLOCK)
            stock_want(&plan->stock, sheet->value);
    if (stock_fetch(&plan->stock, error) < 0)
        return -error->code;
    EACH(sheet, *blocks) {
        if (!sheet->value)
            continue;
        entries->count = 0;
        if (sheet->value != NO_BLOCK)
            parse_block(plan, plan_draft(plan, sheet->key >> 32), sheet->value,
                        entries);
        plan_sheet(plan, sheet->key, *entries);
        if (plan_check_size(plan, 0, error) < 0)
            return -error->code;
    }
    return 0;
}

int plan_directories(struct plan *plan, struct storm_error *error)
{
    struct lookup blocks = {0};
    entry_vector entries = {0};

    read_inline_sheets(plan, &entries);

    int err = find_sheets(plan, &blocks, error)
                  ?: read_sheets(plan, &blocks, &entries, error);

    lookup_clear(&blocks);
    CLEAR(entries);
    return err;
}
