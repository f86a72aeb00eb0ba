#include "view/traffic.h"

#include <sys/stat.h>

#define MAX_DIRTY_BYTES (256u << 20)
#define MAX_DOUBTFUL 65536
#define MAX_RACES (4u << 20)
#define RACES_SHARE 4 /* Of the view's memory. */

/* A file system that is damaged is tried again once it has been written to, but
 * that takes no more than a twentieth of the time. */
#define RETRY_MS 1000
#define RETRY_FACTOR 20

/* The part of a request that lies in one run. */
struct touch {
    const struct run *run;
    uint64_t offset, length; /* In the area. */
};

/* Gives the first touch from *offset up to end, and moves *offset past it. */
static bool next_touch(const struct filesystem *fs, uint64_t *offset,
                       uint64_t end, struct touch *touch)
{
    const struct runs *runs = &fs->model.runs;
    uint64_t size = fs->shape.block_size;

    if (*offset >= end || !filesystem_is_followed(fs))
        return false;
    touch->run =
        run_at(runs, runs_find(runs, *offset / size, howmany(end, size)));
    if (!touch->run)
        return false;
    touch->offset = MAX(*offset, touch->run->start * size);
    *offset = MIN(end, run_end(touch->run) * size);
    touch->length = *offset - touch->offset;
    return true;
}

/* ---- Content ---- */

/* False unless the touch is of a regular file's written content. A write to
 * unwritten blocks counts once a commit says that they are written. */
static bool as_access(const struct filesystem *fs, const struct touch *touch,
                      enum storm_op op, struct storm_access *access)
{
    const struct run *run = touch->run;
    uint64_t size = fs->shape.block_size;

    if (run->kind != RUN_DATA || run->unwritten)
        return false;

    const struct inode *inode = model_inode(&fs->model, run->inode);

    *access = (struct storm_access){
        .op = op,
        .file = {fs->number, run->inode, inode->generation},
        .file_offset =
            run->logical * size + (touch->offset - run->start * size),
        .length = touch->length,
        .volume_offset = touch->offset,
    };
    return S_ISREG(inode->mode);
}

static void note_overwrite(struct filesystem *fs,
                           const struct storm_access *access)
{
    uint64_t end = lookup_get(&fs->overwritten, access->file.inode);

    lookup_set(&fs->overwritten, access->file.inode,
               MAX(end, access->file_offset + access->length));
}

void traffic_tell(struct storm_view *view, const struct filesystem *fs,
                  struct storm_access access)
{
    if (!view->observer.accessed)
        return;
    if (!access.volume_offset) {
        view->observer.accessed(view->context, &access);
        return;
    }
    for (uint64_t at = access.volume_offset, left = access.length; left;) {
        uint64_t room = layout_map(fs->device.area, at, &access.volume_offset);

        access.length = MIN(room, left);
        view->observer.accessed(view->context, &access);
        access.file_offset += access.length;
        at += access.length;
        left -= access.length;
    }
}

/* ---- Accesses whose owner is in doubt ---- */

static void doubt(struct filesystem *fs, const struct storm_access *access)
{
    PUSH(fs->doubtful, (struct doubtful_access){*access, .time = storm_now()});
}

void traffic_doubt_block(struct filesystem *fs, uint64_t block)
{
    uint64_t size = fs->shape.block_size;
    struct touch touch = {run_holding(&fs->model.runs, block), block * size,
                          size};
    struct storm_access access;

    if (touch.run && as_access(fs, &touch, STORM_WRITE, &access)) {
        doubt(fs, &access);
        note_overwrite(fs, &access);
    }
}

/* What has gone to a new owner is told as that one's fresh write. */
static void confirm(struct storm_view *view, const struct filesystem *fs,
                    const struct storm_access *write)
{
    uint64_t at = write->volume_offset, end = at + write->length;
    struct storm_access access;
    struct touch touch;

    while (next_touch(fs, &at, end, &touch))
        if (as_access(fs, &touch, write->op, &access) &&
            access.file.inode == write->file.inode &&
            access.file.generation == write->file.generation)
            traffic_tell(view, fs, access);
}

static bool has_read(const struct plan *plan, uint32_t inode)
{
    return lookup_get(&plan->is_new, shape_table_block(plan->shape, inode));
}

void traffic_resolve(struct storm_view *view, struct filesystem *fs,
                     const struct plan *plan)
{
    size_t left = 0;

    EACH(doubtful, fs->doubtful) {
        const struct storm_access *access = &doubtful->access;
        bool is_journalled = lookup_get(
            &plan->is_new, access->volume_offset / fs->shape.block_size);

        if (plan_has_reborn(plan, access->file.inode))
            continue;
        /* The first may have been under way before the access. */
        doubtful->commits += plan->source == PLAN_COMMIT && !plan->fast;
        if (is_journalled || has_read(plan, access->file.inode) ||
            doubtful->commits == 2)
            confirm(view, fs, access);
        else
            fs->doubtful.at[left++] = *doubtful;
    }
    fs->doubtful.count = left;
}

void traffic_expire(struct storm_view *view, struct filesystem *fs, bool all)
{
    uint64_t lag = filesystem_lag(fs);
    size_t count = 0;

    while (count < fs->doubtful.count &&
           (all || fs->doubtful.at[count].time + lag <= storm_now()))
        confirm(view, fs, &fs->doubtful.at[count++].access);
    if (!count)
        return;
    fs->doubtful.count -= count;
    memmove(fs->doubtful.at, fs->doubtful.at + count, BYTES(fs->doubtful));
}

static void hold_back(struct storm_view *view, struct filesystem *fs,
                      const struct storm_access *access)
{
    if (fs->doubtful.count >= MAX_DOUBTFUL)
        traffic_expire(view, fs, true);
    doubt(fs, access);
}

/* ---- Reads ---- */

/* A block with a new owner is written before it is read. */
static void read_file(struct storm_view *view, struct filesystem *fs,
                      const struct storm_access *access)
{
    if (fs->doubtful.count && lookup_get(&fs->overwritten, access->file.inode))
        hold_back(view, fs, access);
    else
        traffic_tell(view, fs, *access);
}

void traffic_read(struct storm_view *view, const struct storm_io *io)
{
    struct storm_access access;
    struct piece piece;
    struct touch touch;

    if (!view->observer.accessed)
        return;
    for (uint64_t at = io->offset; volume_next_piece(
             &view->volume, &at, io->offset + io->length, &piece);)
        for (uint64_t in = piece.offset;
             next_touch(piece.fs, &in, piece.offset + piece.length, &touch);)
            if (as_access(piece.fs, &touch, STORM_READ, &access))
                read_file(view, piece.fs, &access);
}

/* ---- Writes ---- */

/* A write, and where it lies in an area. */
struct landing {
    struct storm_view *view;
    struct filesystem *fs;
    uint64_t offset, end;
    const uint8_t *data; /* NULL if it is not known what landed. */
    enum storm_op op;
    bool failed;
};

/* NULL unless it covers the whole range. */
static const uint8_t *landed(const struct landing *landing, uint64_t offset,
                             uint64_t length)
{
    if (!landing->data || offset < landing->offset ||
        offset + length > landing->end)
        return NULL;
    return landing->data + (offset - landing->offset);
}

/* Whether it only takes home what the journal has committed. */
static bool is_checkpoint(const struct landing *landing, uint64_t block)
{
    uint64_t size = landing->fs->shape.block_size;

    return !landing->failed &&
           copies_checkpoint(&landing->fs->copies, block,
                             landed(landing, block * size, size), size);
}

static void write_file(const struct landing *landing, const struct touch *touch)
{
    struct filesystem *fs = landing->fs;
    struct storm_access access;

    if (!touch->length || !as_access(fs, touch, landing->op, &access))
        return;
    note_overwrite(fs, &access);
    if (filesystem_commits(fs) && !fs->reuses_early &&
        !journal_is_async(fs->journal))
        traffic_tell(landing->view, fs, access);
    else
        hold_back(landing->view, fs, &access);
}

/* With data=journal, content is told when it commits, and not again. */
static void write_content(const struct landing *landing, struct touch touch)
{
    uint64_t size = landing->fs->shape.block_size;
    uint64_t end = touch.offset + touch.length;

    for (uint64_t block = touch.offset / size; block * size < end; block++) {
        if (!is_checkpoint(landing, block))
            continue;
        touch.length = block * size - touch.offset;
        write_file(landing, &touch);
        touch.offset = (block + 1) * size;
    }
    touch.length = end - touch.offset;
    write_file(landing, &touch);
}

static void note_time(struct filesystem *fs)
{
    fs->last_written = storm_now();
    fs->first_written = fs->first_written ?: fs->last_written;
}

void traffic_mark_dirty(struct filesystem *fs, uint64_t block)
{
    if (!fs->dirty.used)
        fs->first_written = 0;
    note_time(fs);
    lookup_set(&fs->dirty, block, true);
    if (fs->dirty.used > MAX_DIRTY_BYTES / fs->shape.block_size)
        filesystem_make_stale(fs, "much of its metadata was rewritten");
}

/* The kernel zeroes unused inode tables in the background. */
static bool leaves_table_unused(const struct landing *landing,
                                const struct run *table, uint64_t block)
{
    const struct filesystem *fs = landing->fs;
    uint32_t size = fs->shape.block_size, count = fs->shape.inodes_per_block;
    uint32_t first = table->inode + (block - table->start) * count;
    const uint8_t *data = landed(landing, block * size, size);

    if (landing->failed ||
        (landing->op == STORM_WRITE &&
         (!data || *data || memcmp(data, data + 1, size - 1))))
        return false;
    for (uint32_t i = 0; i < count; i++)
        if (model_inode(&fs->model, first + i)->mode)
            return false;
    return true;
}

/* Returns true if the write needs no more attention. */
static bool write_super(const struct landing *landing)
{
    const uint8_t *super = landed(landing, SUPERBLOCK_OFFSET, SUPERBLOCK_SIZE);

    if (landing->end <= SUPERBLOCK_OFFSET ||
        landing->offset >= SUPERBLOCK_OFFSET + SUPERBLOCK_SIZE)
        return true;
    if (!super)
        return false;
    if (shape_keeps_super(&landing->fs->shape, super))
        filesystem_read_state(landing->fs, super);
    else
        filesystem_make_stale(landing->fs, FILESYSTEM_RESHAPED);
    return true;
}

static void write_metadata(const struct landing *landing,
                           const struct touch *touch)
{
    struct filesystem *fs = landing->fs;
    uint64_t size = fs->shape.block_size, end = touch->offset + touch->length;
    enum run_kind kind = touch->run->kind;

    for (uint64_t block = touch->offset / size; block * size < end; block++) {
        bool is_known = is_checkpoint(landing, block);

        if (kind == RUN_SUPER)
            is_known = write_super(landing);
        else if (kind == RUN_TABLE && !is_known)
            is_known = leaves_table_unused(landing, touch->run, block);
        if (!is_known)
            traffic_mark_dirty(fs, block);
    }
}

static void hope_for_repair(struct filesystem *fs)
{
    if (fs->failure.code == EFBIG)
        return; /* Each try would make writes wait, most likely in vain. */
    if (!fs->retry_at && (fs->failure.code || (*fs->damage && !fs->is_mounted)))
        fs->retry_at = storm_now() + MAX(RETRY_MS, RETRY_FACTOR * fs->index_ms);
}

static void write_piece(const struct landing *landing)
{
    struct touch touch;

    for (uint64_t at = landing->offset;
         next_touch(landing->fs, &at, landing->end, &touch);) {
        if (plan_depends_on(touch.run))
            write_metadata(landing, &touch);
        else if (touch.run->kind == RUN_DATA && !landing->failed)
            write_content(landing, touch);
    }
    /* Any block may be the one that a torn change lacks. */
    if (landing->fs->torn_since)
        note_time(landing->fs);
    hope_for_repair(landing->fs);
}

/* ---- The layout ---- */

void traffic_disturb_layout(struct storm_view *view)
{
    view->last_disturbed = storm_now();
    if (!view->first_disturbed)
        view->first_disturbed = view->last_disturbed;
}

/* mkfs writes the superblock last, and the first mount follows at once. */
static bool brings_superblock(const struct storm_io *io)
{
    size_t magic = offsetof(struct ext2_super_block, s_magic);

    if (io->op != STORM_WRITE)
        return false;
    for (size_t at = 0; at < MIN(io->length, 16 * SECTOR); at += SECTOR)
        if (le16((const uint8_t *)io->data + at + magic) == EXT2_SUPER_MAGIC)
            return true;
    return false;
}

static void check_layout(struct storm_view *view, const struct storm_io *io)
{
    const struct layout *layout = view->volume.layout;

    if (layout &&
        layout_disturbed(layout, io->offset,
                         io->op == STORM_WRITE ? io->data : NULL, io->length))
        traffic_disturb_layout(view);
    if (view->first_disturbed && brings_superblock(io))
        view->is_scan_urgent = true;
}

static size_t most_races(const struct storm_view *view)
{
    return MIN(MAX_RACES,
               view->memory_limit / RACES_SHARE / sizeof(struct range));
}

void traffic_written(struct storm_view *view, const struct storm_io *io,
                     bool failed)
{
    struct piece piece;

    if (view->records_races && view->races.count < most_races(view))
        PUSH(view->races, (struct range){io->offset, io->length});
    if (view->is_blind)
        return;
    check_layout(view, io);
    for (uint64_t at = io->offset; volume_next_piece(
             &view->volume, &at, io->offset + io->length, &piece);) {
        struct landing landing = {
            .view = view,
            .fs = piece.fs,
            .offset = piece.offset,
            .end = piece.offset + piece.length,
            .op = io->op == STORM_WRITE ? STORM_WRITE : STORM_ZERO,
            .failed = failed,
        };

        if (io->op == STORM_WRITE && !failed)
            landing.data =
                (const uint8_t *)io->data + (piece.volume_offset - io->offset);
        write_piece(&landing);
    }
}

/* ---- Races ---- */

static void settle_race(struct storm_view *view, const struct range *race)
{
    struct piece piece;
    struct touch touch;

    for (uint64_t at = race->offset; volume_next_piece(
             &view->volume, &at, race->offset + race->length, &piece);) {
        uint64_t size = piece.fs->shape.block_size;

        for (uint64_t in = piece.offset;
             next_touch(piece.fs, &in, piece.offset + piece.length, &touch);)
            if (plan_depends_on(touch.run))
                for (uint64_t i = touch.offset / size; i * size < in; i++)
                    traffic_mark_dirty(piece.fs, i);
        if (piece.fs->torn_since)
            note_time(piece.fs);
        hope_for_repair(piece.fs);
    }
}

void traffic_settle_races(struct storm_view *view)
{
    if (view->races.count == most_races(view))
        EACH(fs, view->volume.filesystems)
            filesystem_make_stale(*fs,
                                  "too much was written while it was read");
    EACH(race, view->races)
        settle_race(view, race);
    CLEAR(view->races);
    view->records_races = false;
}
