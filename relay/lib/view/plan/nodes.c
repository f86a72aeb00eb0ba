#include "view/plan/nodes.h"

#include <sys/stat.h>

#include "view/plan/steps.h"

#define MAX_EXTENT_DEPTH 5
#define ANY_DEPTH (-1)

/* Where the runs of one node go. */
struct parse {
    struct plan *plan;
    const struct draft *draft;
    uint64_t block; /* Of the node; 0 for the inode. */
    run_vector *list;
};

static enum run_kind content_kind(const struct parse *parse)
{
    const struct shape *shape = parse->plan->shape;
    const struct draft *draft = parse->draft;

    if (draft->number == shape->super->s_journal_inum)
        return RUN_JOURNAL;
    if (shape_is_private(shape, draft->number) ||
        draft->after.flags & EXT4_EA_INODE_FL)
        return RUN_PRIVATE;
    return S_ISDIR(draft->after.mode) ? RUN_DIRECTORY : RUN_DATA;
}

static void damaged(const struct parse *parse, const char *what)
{
    plan_damage(parse->plan, parse->draft->number, parse->block, what);
}

static bool add(const struct parse *parse, struct run run)
{
    if (!run.length ||
        !shape_contains(parse->plan->shape, run.start, run.length) ||
        run.length - 1 > UINT32_MAX - run.logical) {
        damaged(parse, "blocks outside the file system");
        return false;
    }
    run.inode = parse->draft->number;
    PUSH(*parse->list, run);
    return true;
}

/* ---- Extents ---- */

static void add_extent(const struct parse *parse, const struct ext3_extent *at)
{
    bool unwritten = at->ee_len > EXT_INIT_MAX_LEN;

    add(parse, (struct run){
                   .start = (uint64_t)at->ee_start_hi << 32 | at->ee_start,
                   .length = at->ee_len - (unwritten ? EXT_INIT_MAX_LEN : 0),
                   .logical = at->ee_block,
                   .kind = content_kind(parse),
                   .unwritten = unwritten,
               });
}

static void add_index(const struct parse *parse,
                      const struct ext3_extent_idx *at, uint8_t level)
{
    add(parse, (struct run){
                   .start = (uint64_t)at->ei_leaf_hi << 32 | at->ei_leaf,
                   .length = 1,
                   .logical = at->ei_block,
                   .kind = RUN_EXTENTS,
                   .level = level,
               });
}

static bool is_extent_node(const struct parse *parse, const uint8_t *node,
                           size_t size, int depth)
{
    const struct ext3_extent_header *header = (const void *)node;
    size_t tail = sizeof *header + header->eh_max * sizeof(struct ext3_extent);

    if (header->eh_magic != EXT3_EXT_MAGIC ||
        header->eh_entries > header->eh_max || tail > size)
        return false;
    if (depth == ANY_DEPTH)
        return header->eh_depth <= MAX_EXTENT_DEPTH;
    return header->eh_depth == depth && tail + 4 <= size &&
           plan_checksum_fits(parse->plan, parse->draft, node, tail,
                              le32(node + tail));
}

static void parse_extents(const struct parse *parse, const uint8_t *node,
                          size_t size, int depth)
{
    const struct ext3_extent_header *header = (const void *)node;
    const void *members = header + 1;

    if (!is_extent_node(parse, node, size, depth)) {
        damaged(parse, "a damaged extent tree");
        return;
    }
    for (size_t i = 0; i < header->eh_entries; i++) {
        if (header->eh_depth)
            add_index(parse, (const struct ext3_extent_idx *)members + i,
                      header->eh_depth);
        else
            add_extent(parse, (const struct ext3_extent *)members + i);
    }
}

/* ---- Indirect blocks ---- */

/* How many blocks of content lie below a pointer of this level. */
static uint64_t span(const struct parse *parse, uint8_t level)
{
    uint64_t blocks = 1;

    while (level--)
        blocks *= parse->plan->shape->block_size / sizeof(uint32_t);
    return blocks;
}

/* Pointers of level 0 are to content. Returns false if one is impossible. */
static bool parse_pointers(const struct parse *parse, const uint32_t *pointers,
                           size_t count, uint8_t level, uint64_t logical)
{
    uint64_t step = span(parse, level);

    for (size_t i = 0, length; i < count && logical + i * step <= UINT32_MAX;
         i += length) {
        struct run run = {
            .start = pointers[i],
            .logical = logical + i * step,
            .kind = level ? RUN_INDIRECT : content_kind(parse),
            .level = level,
        };

        length = 1;
        if (!run.start)
            continue;
        while (!level && i + length < count &&
               pointers[i + length] == run.start + length)
            length++;
        run.length = length;
        if (!add(parse, run))
            return false;
    }
    return true;
}

static void parse_block_map(const struct parse *parse, const uint32_t *pointers)
{
    uint64_t logical = EXT2_NDIR_BLOCKS;

    parse_pointers(parse, pointers, EXT2_NDIR_BLOCKS, 0, 0);
    for (uint8_t level = 1; level <= 3; logical += span(parse, level++))
        parse_pointers(parse, &pointers[EXT2_IND_BLOCK + level - 1], 1, level,
                       logical);
}

/* ---- Levels ---- */

static bool has_blocks(const struct inode *inode)
{
    if (inode->flags & EXT4_INLINE_DATA_FL)
        return false;
    if (S_ISLNK(inode->mode))
        return inode->size >= EXT2_N_BLOCKS * sizeof(uint32_t);
    return S_ISREG(inode->mode) || S_ISDIR(inode->mode);
}

void nodes_of_inode(struct plan *plan, const struct draft *draft,
                    run_vector *list)
{
    const struct ext2_inode *inode = (const void *)draft->raw;
    struct parse parse = {plan, draft, 0, list};

    if (!draft->after.mode)
        return;
    if (draft->number == EXT2_RESIZE_INO) {
        /* Below this block are the reserves, which the shape has mapped. */
        parse_pointers(&parse, &inode->i_block[EXT2_DIND_BLOCK], 1, 0, 0);
    } else if (has_blocks(&draft->after)) {
        if (inode->i_flags & EXT4_EXTENTS_FL)
            parse_extents(&parse, (const uint8_t *)inode->i_block,
                          sizeof inode->i_block, ANY_DEPTH);
        else
            parse_block_map(&parse, inode->i_block);
    }

    uint64_t xattrs = ext2fs_file_acl_block(plan->shape->ext, inode);

    if (xattrs)
        add(&parse, (struct run){xattrs, 1, UINT32_MAX, .kind = RUN_XATTR});
}

void nodes_below(struct plan *plan, const struct draft *draft,
                 const struct run *node, run_vector *list)
{
    const void *block = stock_get(&plan->stock, node->start);
    struct parse parse = {plan, draft, node->start, list};
    size_t size = plan->shape->block_size, count = list->count;

    if (!plan_may_parse(plan, draft->number, node->start))
        return;
    if (node->kind == RUN_EXTENTS)
        parse_extents(&parse, block, size, node->level - 1);
    else if (!parse_pointers(&parse, block, size / sizeof(uint32_t),
                             node->level - 1, node->logical))
        list->count = count; /* It is something other than pointers. */
}
