/* The skeleton of the view: it passes requests on, and sees nothing yet. */
#include <errno.h>
#include <stdlib.h>

#include <storm/view.h>

struct storm_view {
    struct storm_disk *below;
};

struct storm_view *storm_view_create(struct storm_stage *stage,
                                     const struct storm_observer *observer,
                                     void *context)
{
    struct storm_view *view = storm_allocate(sizeof *view);
    view->below = storm_stage_below(stage);
    return view;
}

int storm_view_open(struct storm_view *view, struct storm_error *error)
{
    return 0;
}

void storm_view_start(struct storm_view *view)
{
}

void storm_view_submit(struct storm_view *view, struct storm_io *io)
{
    storm_io_forward(view->below, io);
}

void storm_view_resize(struct storm_view *view)
{
}

void storm_view_quiesce(struct storm_view *view, storm_callback_fn *done,
                        void *context)
{
    done(context);
}

void storm_view_status(struct storm_view *view, struct storm_report *report)
{
    storm_report_add(report, STORM_FIELDS(STORM_TEXT("coverage", "none")));
}

void storm_view_destroy(struct storm_view *view)
{
    free(view);
}

void storm_view_send(struct storm_view *view, struct storm_io *io,
                     storm_done_fn *done, void *context)
{
    storm_io_submit(view->below, io, done, context);
}

void storm_view_proceed(struct storm_view *view)
{
}

void storm_view_locate(struct storm_view *view, uint64_t offset,
                       struct storm_place *place)
{
    *place = (struct storm_place){
        .length = storm_disk_geometry(view->below)->size - offset};
}

const char *storm_view_filesystem(struct storm_view *view, uint32_t filesystem)
{
    return NULL;
}

int storm_view_find(struct storm_view *view, uint32_t filesystem,
                    const char *path, struct storm_file *file)
{
    return -ENOENT;
}

int storm_view_stat(struct storm_view *view, struct storm_file file,
                    struct storm_file_info *info)
{
    return -ENOENT;
}

int storm_view_path(struct storm_view *view, struct storm_file file,
                    size_t index, char *path, size_t room)
{
    return -ENOENT;
}

uint64_t storm_view_naming(struct storm_view *view)
{
    return 0;
}

int storm_view_walk(struct storm_view *view, uint32_t filesystem,
                    storm_name_fn *visit, void *context)
{
    return -ENOENT;
}

int storm_view_extents(struct storm_view *view, struct storm_file file,
                       storm_extent_fn *visit, void *context)
{
    return -ENOENT;
}
