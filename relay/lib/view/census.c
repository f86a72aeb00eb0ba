#include "view/census.h"

#include <sys/stat.h>

#include "view/state.h"

static void visit_inode(const struct census *census, struct storm_view *view,
                        const struct filesystem *fs, uint32_t number)
{
    const struct inode *inode = model_inode(&fs->model, number);
    struct storm_file file = {fs->number, number, inode->generation};
    struct storm_file_info info = info_of(inode);

    /* The journal and its like have no name. */
    if (!S_ISREG(inode->mode) || !inode->names)
        return;
    census->file(census->context, &info);
    storm_view_extents(view, file, census->extent, census->context);
}

void census_take(const struct census *census, struct coverage *coverage)
{
    struct storm_view view = {
        .device = {.disk = census->disk, .cancelled = census->cancelled}};

    volume_scan(&view.volume, &view.device, &(struct volume){0},
                volume_memory_limit());
    volume_succeed(&view.volume, &(struct volume){0});
    volume_cover(&view.volume, coverage);
    EACH(fs, view.volume.filesystems)
        EACH(chunk, (*fs)->model.chunks)
            for (uint32_t i = 0; chunk->value && i < CHUNK_INODES; i++)
                visit_inode(census, &view, *fs, chunk->key * CHUNK_INODES + i);
    volume_clear(&view.volume);
}
