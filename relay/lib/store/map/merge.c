#include "merge.h"

#include <inttypes.h>
#include <stdio.h>

#include "store/state.h"

struct merge {
    struct scribe *scribe;
    const struct version *version;
    uint64_t end; /* The volume's blocks. */
};

/* The changes that touch some range. The first and last may reach out of it. */
struct changes {
    const struct entry *from, *to;
};

/* A subtree that has changes. */
struct branch {
    struct pointer *pointer;
    uint64_t first;
    struct changes changes;
    bool is_covered; /* Nothing of the old is left, so it need not be read. */
    struct node *node;
};

/* Those of the changes that touch the range. Earlier ones are used up. */
static struct changes next_changes(struct changes *all, uint64_t first,
                                   uint64_t end)
{
    while (all->from < all->to && all->from->block + all->from->count <= first)
        all->from++;

    struct changes some = {all->from, all->from};
    while (some.to < all->to && some.to->block < end)
        some.to++;
    return some;
}

static bool covers(struct changes changes, uint64_t first, uint64_t end)
{
    for (; changes.from < changes.to && changes.from->block <= first;
         changes.from++)
        first = changes.from->block + changes.from->count;
    return first >= end;
}

/* The block after the last that is not to be a hole, or 0. */
static uint64_t data_end(struct changes changes)
{
    while (changes.to > changes.from)
        if (!is_hole(--changes.to))
            return changes.to->block + 1;
    return 0;
}

static void fail_at(const struct merge *merge, uint64_t block, int err)
{
    struct scribe *scribe = merge->scribe;
    char what[160];

    snprintf(what, sizeof what, "read the map of '%s' at byte %" PRIu64,
             merge->version->name, block * scribe->store->shape->block_size);
    if (!scribe->error.code)
        store_fail(scribe->store, err, what, &scribe->error);
}

static void read_branches(const struct merge *merge, struct branch *branches,
                          size_t count)
{
    struct pool_block reads[FANOUT];
    uint64_t firsts[FANOUT];
    size_t read_count = 0;

    for (struct branch *at = branches; at < branches + count; at++) {
        at->node = NEW(struct node);
        if (at->pointer->address && !at->is_covered) {
            firsts[read_count] = at->first;
            reads[read_count++] =
                (struct pool_block){.pointer = *at->pointer, .data = at->node};
        }
    }
    if (read_count)
        nodes_read(merge->scribe->store, reads, read_count, POOL_CACHED);
    for (size_t i = 0; i < read_count; i++)
        if (reads[i].err)
            fail_at(merge, firsts[i], reads[i].err);
}

static bool replace(struct pointer *pointer, struct pointer by)
{
    bool is_change = !same_pointer(*pointer, by);

    *pointer = by;
    return is_change;
}

static bool merge_blocks(uint64_t first, struct pointer *blocks, unsigned count,
                         struct changes changes)
{
    bool is_changed = false;

    for (const struct entry *at = changes.from; at < changes.to; at++)
        for (uint64_t block = MAX(at->block, first);
             block < MIN(at->block + at->count, first + count); block++)
            is_changed |= replace(&blocks[block - first], at->pointer);
    return is_changed;
}

/* Brings neighbouring pointers to one level up to date. Returns whether any of
 * them is now another. */
static bool merge_level(const struct merge *merge, unsigned level,
                        uint64_t first, struct pointer *pointers,
                        unsigned count, struct changes all)
{
    VECTOR(struct branch) branches = {0};
    bool is_changed = false;

    if (level == 0)
        return merge_blocks(first, pointers, count, all);
    for (unsigned i = 0; i < count; i++, first += span_of(level)) {
        uint64_t end = first + span_of(level);
        struct changes changes = next_changes(&all, first, end);

        if (changes.from == changes.to)
            continue;

        bool is_covered = covers(changes, first, MIN(end, merge->end));
        if ((is_covered || !pointers[i].address) && !data_end(changes))
            is_changed |= replace(&pointers[i], (struct pointer){0});
        else
            PUSH(branches, (struct branch){&pointers[i], first, changes,
                                           is_covered, NULL});
    }

    if (branches.count)
        read_branches(merge, branches.at, branches.count);
    EACH(at, branches) {
        if (!merge->scribe->error.code &&
            merge_level(merge, level - 1, at->first, at->node->children, FANOUT,
                        at->changes))
            is_changed |=
                replace(at->pointer, nodes_write(merge->scribe, at->node));
        free(at->node);
    }
    CLEAR(branches);
    return is_changed;
}

void merge_changes(struct scribe *scribe, struct version *version,
                   const struct entry *changes, size_t count)
{
    struct merge merge = {scribe, version,
                          version->size / scribe->store->shape->block_size};
    struct changes all = {changes, changes + count};
    struct tree *tree = &version->tree;

    merge_level(&merge, tree->height, 0, &tree->root, 1, all);

    /* A taller tree has the old one for its first child. */
    for (; data_end(all) > span_of(tree->height); tree->height++) {
        struct node top = {.children[0] = tree->root};

        merge_level(&merge, tree->height, span_of(tree->height),
                    top.children + 1, FANOUT - 1, all);
        tree->root = nodes_write(scribe, &top);
    }
}
