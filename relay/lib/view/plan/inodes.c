/* The first step: the inodes in new blocks of the inode tables. */
#include <sys/stat.h>

#include "view/plan/steps.h"
#include "view/plan/xattrs.h"

static struct ext2_inode_large unpack(const struct shape *shape,
                                      const uint8_t *raw)
{
    struct ext2_inode_large inode = {0};
    size_t size = EXT2_GOOD_OLD_INODE_SIZE;

    if (shape->inode_size > size)
        size += le16(raw + size);
    memcpy(&inode, raw, MIN(MIN(size, shape->inode_size), sizeof inode));
    return inode;
}

/* An orphan has no links, and keeps the next orphan in place of its dtime. */
static bool is_in_use(const struct shape *shape, const uint8_t *raw)
{
    const struct ext2_inode *inode = (const void *)raw;

    return inode->i_mode && (inode->i_links_count ||
                             inode->i_dtime <= shape->super->s_inodes_count);
}

/* Zeroes at the end do not count, so that a file can grow with no write. */
static uint32_t digest_inline(const struct ext2_inode_large *inode,
                              const struct xattrs *xattrs)
{
    const uint8_t *head = (const uint8_t *)inode->i_block;
    uint64_t size = EXT2_I_SIZE(inode);
    size_t in_head = MIN(size, sizeof inode->i_block);
    size_t in_tail = MIN(size - in_head, xattrs->inline_size);

    while (in_tail && !xattrs->inline_data[in_tail - 1])
        in_tail--;
    while (!in_tail && in_head && !head[in_head - 1])
        in_head--;
    return digest_of(digest_of(0, head, in_head), xattrs->inline_data, in_tail);
}

static struct inode decode(const struct shape *shape, const uint8_t *raw,
                           const struct ext2_inode_large *inode)
{
    struct xattrs xattrs = xattrs_of_inode(shape, raw);
    bool is_inline = inode->i_flags & EXT4_INLINE_DATA_FL;

    return (struct inode){
        .size = EXT2_I_SIZE(inode),
        .mtime = inode->i_mtime,
        .mtime_extra = inode->i_mtime_extra,
        .ctime = inode->i_ctime ^ inode->i_ctime_extra,
        .sectors = inode->i_blocks,
        .generation = inode->i_generation,
        .birth = inode->i_crtime ^ inode->i_crtime_extra,
        .uid = inode->i_uid | (uint32_t)inode->osd2.linux2.l_i_uid_high << 16,
        .gid = inode->i_gid | (uint32_t)inode->osd2.linux2.l_i_gid_high << 16,
        .flags = inode->i_flags,
        .xattrs = xattrs.digest + inode->i_projid,
        .content = is_inline ? digest_inline(inode, &xattrs) : 0,
        .mode = inode->i_mode,
        .links = inode->i_links_count,
    };
}

static bool is_same_life(const struct inode *a, const struct inode *b)
{
    return !a->mode == !b->mode && (a->mode & S_IFMT) == (b->mode & S_IFMT) &&
           a->generation == b->generation &&
           (a->generation || !a->birth || a->birth == b->birth);
}

/* A write sets both mtime and ctime to the present. */
static bool is_mtime_forged(const struct draft *draft,
                            const struct ext2_inode_large *inode)
{
    if (inode->i_mtime == inode->i_ctime &&
        inode->i_mtime_extra == inode->i_ctime_extra)
        return false;

    struct storm_file_info before = info_of(draft->before);
    struct storm_file_info after = info_of(&draft->after);
    int moved = ORDER(after.mtime, before.mtime)
                    ?: ORDER(after.mtime_ns, before.mtime_ns);
    int ahead =
        ORDER(after.mtime, seconds_of(inode->i_ctime, inode->i_ctime_extra));

    return moved < 0 || (moved && ahead > 0);
}

struct draft *plan_read_inode(struct plan *plan, uint32_t number,
                              const uint8_t *raw)
{
    struct draft *draft = plan_draft(plan, number);
    struct ext2_inode_large inode = unpack(plan->shape, raw);

    draft->raw = raw;
    draft->after = is_in_use(plan->shape, raw)
                       ? decode(plan->shape, raw, &inode)
                       : (struct inode){0};
    draft->after.runs = draft->before->runs;
    draft->after.names = draft->before->names;
    draft->reborn = !is_same_life(draft->before, &draft->after);
    draft->mtime_forged = is_mtime_forged(draft, &inode);
    return draft;
}

void plan_end_inode(struct plan *plan, uint32_t number)
{
    struct draft *draft = plan_draft(plan, number);
    const struct inode *before = draft->before;

    draft->after = (struct inode){.runs = before->runs, .names = before->names};
    draft->reborn = before->mode;
}

/* ---- Blocks of the tables ---- */

static bool checksum_fits(const struct plan *plan, uint32_t number,
                          const uint8_t *raw)
{
    const struct shape *shape = plan->shape;
    void *copy = duplicate(raw, shape->inode_size); /* It is scribbled on. */
    bool fits = ext2fs_inode_csum_verify(shape->ext, number, copy);

    free(copy);
    return fits;
}

/* A commit carries whole blocks, in which most files are as they were. What the
 * model has of a file follows from its inode, but for a block of attributes. */
static void read_if_changed(struct plan *plan, uint32_t number,
                            const struct inode *known, const uint8_t *raw)
{
    uint32_t fingerprint = lookup_fingerprint(raw, plan->shape->inode_size);

    if (fingerprint != known->fingerprint || !S_ISREG(known->mode) ||
        ext2fs_file_acl_block(plan->shape->ext, (const void *)raw))
        plan_read_inode(plan, number, raw)->after.fingerprint = fingerprint;
}

struct newcomer {
    uint32_t number;
    const uint8_t *raw;
};

typedef VECTOR(struct newcomer) newcomer_vector;

/* A table that was never zeroed may hold anything where no inode is in use. So
 * an inode that seems to come into use is a newcomer, until the bitmap agrees.
 * Written in place, the bitmap may lag, and only a checksum can tell. */
static void read_table(struct plan *plan, uint64_t block,
                       const struct run *table, newcomer_vector *newcomers)
{
    const struct shape *shape = plan->shape;
    uint32_t per_group = shape->super->s_inodes_per_group;
    uint32_t first =
        table->inode + (block - table->start) * shape->inodes_per_block;
    uint32_t count =
        MIN(shape->inodes_per_block, per_group - (first - 1) % per_group);
    const uint8_t *raw = stock_get(&plan->stock, block);

    for (uint32_t i = 0; i < count; i++, raw += shape->inode_size) {
        uint32_t number = first + i;
        const struct inode *known = model_inode(plan->model, number);
        bool was_in_use = known->mode;

        if (!is_in_use(shape, raw)) {
            if (was_in_use)
                plan_read_inode(plan, number, raw);
        } else if (plan->source == PLAN_IN_PLACE) {
            if (checksum_fits(plan, number, raw))
                plan_read_inode(plan, number, raw);
            else if (was_in_use)
                plan_damage(plan, number, 0, "a wrong checksum");
        } else if (was_in_use) {
            read_if_changed(plan, number, known, raw);
        } else {
            PUSH(*newcomers, (struct newcomer){number, raw});
        }
    }
}

static int admit(struct plan *plan, newcomer_vector newcomers,
                 struct storm_error *error)
{
    const struct shape *shape = plan->shape;

    EACH(newcomer, newcomers)
        stock_want(&plan->stock, shape_bitmap_block(shape, newcomer->number));
    if (stock_fetch(&plan->stock, error) < 0)
        return -error->code;
    EACH(newcomer, newcomers) {
        uint64_t bitmap = shape_bitmap_block(shape, newcomer->number);

        if (shape_bit(shape, stock_get(&plan->stock, bitmap), newcomer->number))
            plan_read_inode(plan, newcomer->number, newcomer->raw);
    }
    return 0;
}

/* A block of attributes is read with its inode. */
static void add_owners_of_xattrs(struct plan *plan)
{
    for (size_t i = 0; i < plan->blocks.count; i++) {
        uint64_t block = plan->blocks.at[i];
        const struct run *run = run_holding(&plan->model->runs, block);

        if (run->kind == RUN_XATTR && !run_is_ownerless(run) &&
            run->digest !=
                xattrs_of_block(plan->shape, stock_get(&plan->stock, block)))
            plan_add_block(plan, shape_table_block(plan->shape, run->inode),
                           NULL);
    }
}

int plan_inodes(struct plan *plan, struct storm_error *error)
{
    newcomer_vector newcomers = {0};

    add_owners_of_xattrs(plan);
    if (stock_fetch(&plan->stock, error) < 0)
        return -error->code;
    EACH(block, plan->blocks) {
        const struct run *run = run_holding(&plan->model->runs, *block);

        if (run->kind == RUN_TABLE)
            read_table(plan, *block, run, &newcomers);
    }

    int err = admit(plan, newcomers, error);

    CLEAR(newcomers);
    return err ?: plan_check_size(plan, 0, error);
}
