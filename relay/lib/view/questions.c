/* What a view is asked. */
#include <sys/stat.h>

#include "view/model/path.h"
#include "view/state.h"

/* NULL unless it is followed. */
static const struct filesystem *filesystem_at(const struct storm_view *view,
                                              uint32_t number)
{
    const struct volume *volume = &view->volume;

    if (number >= volume->filesystems.count ||
        !filesystem_is_followed(volume->filesystems.at[number]))
        return NULL;
    return volume->filesystems.at[number];
}

/* NULL if that life of the inode is over. */
static const struct inode *inode_of(const struct filesystem *fs,
                                    struct storm_file file)
{
    const struct inode *inode = fs ? model_inode(&fs->model, file.inode) : NULL;

    return inode && inode->mode && inode->generation == file.generation ? inode
                                                                        : NULL;
}

static struct storm_file file_of(const struct filesystem *fs, uint32_t inode)
{
    return (struct storm_file){fs->number, inode,
                               model_inode(&fs->model, inode)->generation};
}

enum storm_condition storm_view_condition(struct storm_view *view)
{
    bool is_damaged = !view->volume.layout, is_unsure = false;

    if (view->is_blind || !view->is_started)
        return STORM_VIEW_INDEXING;
    EACH(each, view->volume.filesystems) {
        const struct filesystem *fs = *each;
        int code = fs->failure.code;

        if (*fs->stale || fs->is_behind || view->catching_up == fs)
            return STORM_VIEW_INDEXING;
        is_damaged |= code ? code != ENOTSUP && code != EFBIG : *fs->damage;
        is_unsure |= fs->parked != NULL;
    }
    return is_damaged  ? STORM_VIEW_DAMAGED
           : is_unsure ? STORM_VIEW_UNSURE
                       : STORM_VIEW_SOUND;
}

/* ---- Blocks ---- */

static void describe_run(const struct filesystem *fs, const struct run *run,
                         uint64_t offset, struct storm_place *place)
{
    uint64_t size = fs->shape.block_size;

    place->length = MIN(place->length, run_end(run) * size - offset);
    place->use = run->kind == RUN_DATA      ? STORM_USE_DATA
                 : run->kind == RUN_JOURNAL ? STORM_USE_JOURNAL
                                            : STORM_USE_METADATA;
    if (run->kind <= RUN_JOURNAL)
        place->file = file_of(fs, run->inode);
    if (run_is_content(run)) {
        place->file_offset = run->logical * size + (offset - run->start * size);
        place->unwritten = run->unwritten;
    }
}

void storm_view_locate(struct storm_view *view, uint64_t offset,
                       struct storm_place *place)
{
    uint64_t end = storm_disk_geometry(view->device.disk)->size, at = offset;
    struct piece piece;

    *place = (struct storm_place){.length = end - MIN(offset, end)};
    if (!volume_next_piece(&view->volume, &at, end, &piece))
        return;
    if (piece.volume_offset > offset) {
        place->length = piece.volume_offset - offset;
        return;
    }

    const struct filesystem *fs = piece.fs;
    uint64_t size = fs->shape.block_size;

    place->length = piece.length;
    if (!filesystem_is_followed(fs) || piece.offset / size >= fs->shape.blocks)
        return;

    const struct runs *runs = &fs->model.runs;
    uint64_t block = piece.offset / size;
    uint64_t horizon = MIN(block + RUN_MAX, fs->shape.blocks);
    const struct run *run = run_at(runs, runs_find(runs, block, horizon));

    place->file.filesystem = fs->number;
    if (run && run->start <= block) {
        describe_run(fs, run, piece.offset, place);
        return;
    }
    place->use = STORM_USE_FREE;
    place->length =
        MIN(place->length, (run ? run->start : horizon) * size - piece.offset);
}

uint64_t storm_view_current(struct storm_view *view, uint64_t offset)
{
    uint64_t at = offset;
    struct journal_copy copy;
    struct piece piece;

    if (!volume_next_piece(&view->volume, &at, offset + 1, &piece) ||
        !filesystem_is_followed(piece.fs))
        return offset;

    uint64_t size = piece.fs->shape.block_size;

    if (copies_find(&piece.fs->copies, piece.offset / size, &copy))
        layout_map(piece.fs->device.area,
                   copy.block * size + piece.offset % size, &offset);
    return offset;
}

static int visit_run(const struct filesystem *fs, const struct run *run,
                     storm_extent_fn *visit, void *context)
{
    uint64_t size = fs->shape.block_size, whole = run->length * size;
    struct storm_extent extent = {.unwritten = run->unwritten};
    int result = 0;

    for (uint64_t done = 0; done < whole && !result; done += extent.length) {
        uint64_t room = layout_map(fs->device.area, run->start * size + done,
                                   &extent.volume_offset);

        extent.file_offset = run->logical * size + done;
        extent.length = MIN(room, whole - done);
        result = visit(context, &extent);
    }
    return result;
}

int storm_view_extents(struct storm_view *view, struct storm_file file,
                       storm_extent_fn *visit, void *context)
{
    const struct filesystem *fs = filesystem_at(view, file.filesystem);
    const struct inode *inode = inode_of(fs, file);
    int result = 0;

    if (!inode)
        return -ENOENT;

    run_vector content = model_content(&fs->model, inode);

    for (size_t i = 0; i < content.count && !result; i++)
        result = visit_run(fs, &content.at[i], visit, context);
    CLEAR(content);
    return result;
}

/* ---- Files and names ---- */

const char *storm_view_filesystem(struct storm_view *view, uint32_t filesystem)
{
    return filesystem < view->volume.filesystems.count
               ? filesystem_name(view->volume.filesystems.at[filesystem])
               : NULL;
}

int storm_view_superblock(struct storm_view *view, uint32_t filesystem,
                          uint64_t *offset)
{
    const struct filesystem *fs = filesystem_at(view, filesystem);

    if (!fs)
        return -ENOENT;
    layout_map(fs->device.area, SUPERBLOCK_OFFSET, offset);
    return 0;
}

int storm_view_find(struct storm_view *view, uint32_t filesystem,
                    const char *path, struct storm_file *file)
{
    const struct filesystem *fs = filesystem_at(view, filesystem);
    uint32_t inode = fs ? path_resolve(&fs->model, path) : 0;

    if (!inode)
        return -ENOENT;
    *file = file_of(fs, inode);
    return 0;
}

int storm_view_stat(struct storm_view *view, struct storm_file file,
                    struct storm_file_info *info)
{
    const struct inode *inode =
        inode_of(filesystem_at(view, file.filesystem), file);

    if (!inode)
        return -ENOENT;
    *info = info_of(inode);
    return 0;
}

/* Goes on from the last answer, so that a walk over many links is linear. */
static const struct name *nth_name(struct storm_view *view,
                                   const struct model *model,
                                   struct storm_file file, size_t index)
{
    typeof(view->cursor) *cursor = &view->cursor;

    if (!cursor->name || cursor->index > index ||
        memcmp(&cursor->file, &file, sizeof file))
        *cursor =
            (typeof(*cursor)){file, 0, model_inode(model, file.inode)->names};
    for (; cursor->name && cursor->index < index; cursor->index++)
        cursor->name = name_at(model, cursor->name)->alias;
    return name_at(model, cursor->name);
}

static void spell(struct path *path, const struct model *model,
                  const struct name *name)
{
    struct entry entry = name ? entry_of(name) : (struct entry){0};

    path_spell(path, name ? &entry : NULL, path_model_name, model);
}

int storm_view_path(struct storm_view *view, struct storm_file file,
                    size_t index, char *path, size_t room)
{
    const struct filesystem *fs = filesystem_at(view, file.filesystem);
    struct path spelled;

    if (!inode_of(fs, file))
        return -ENOENT;

    const struct name *name = nth_name(view, &fs->model, file, index);

    if (!name && (file.inode != ROOT_INODE || index))
        return -ENOENT;
    spell(&spelled, &fs->model, name);
    if (spelled.length >= room)
        return -ERANGE;
    memcpy(path, spelled.text, spelled.length + 1);
    return spelled.length;
}

uint64_t storm_view_naming(struct storm_view *view)
{
    return view->naming;
}

int storm_view_walk(struct storm_view *view, uint32_t filesystem,
                    storm_name_fn *visit, void *context)
{
    const struct filesystem *fs = filesystem_at(view, filesystem);
    struct path path;

    if (!fs)
        return -ENOENT;

    const struct model *model = &fs->model;
    int result = visit(context, "/", file_of(fs, ROOT_INODE));

    EACH(sheet, model->sheets) {
        for (const struct name *name = name_at(model, sheet->value);
             name && !result; name = name_at(model, name->next)) {
            if (!model_inode(model, name->inode)->mode)
                continue;
            spell(&path, model, name);
            result = visit(context, path.text, file_of(fs, name->inode));
        }
    }
    return result;
}

struct descent {
    const struct model *model;
    VECTOR(uint32_t) found;
    struct lookup is_found; /* Damaged directories may lead in circles. */
};

static void list_sheet(struct descent *descent, uint64_t key)
{
    const struct model *model = descent->model;

    for (const struct name *name =
             name_at(model, lookup_get(&model->sheets, key));
         name; name = name_at(model, name->next))
        if (model_inode(model, name->inode)->mode &&
            !lookup_set(&descent->is_found, name->inode, true))
            PUSH(descent->found, name->inode);
}

static void list_directory(struct descent *descent, uint32_t number)
{
    const struct inode *inode = model_inode(descent->model, number);

    if (!S_ISDIR(inode->mode))
        return;

    run_vector content = model_content(descent->model, inode);

    list_sheet(descent, sheet_key(number, SHEET_INLINE));
    list_sheet(descent, sheet_key(number, SHEET_LOOSE));
    EACH(run, content)
        for (uint32_t i = 0; i < run->length; i++)
            list_sheet(descent, sheet_key(number, run->logical + i));
    CLEAR(content);
}

int storm_view_descend(struct storm_view *view, struct storm_file directory,
                       storm_file_fn *visit, void *context)
{
    const struct filesystem *fs = filesystem_at(view, directory.filesystem);
    int result = 0;

    if (!inode_of(fs, directory))
        return -ENOENT;

    struct descent descent = {.model = &fs->model};

    lookup_set(&descent.is_found, directory.inode, true);
    list_directory(&descent, directory.inode);
    for (size_t i = 0; i < descent.found.count && !result; i++) {
        result = visit(context, file_of(fs, descent.found.at[i]));
        list_directory(&descent, descent.found.at[i]);
    }
    CLEAR(descent.found);
    lookup_clear(&descent.is_found);
    return result;
}
