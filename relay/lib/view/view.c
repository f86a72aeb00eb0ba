/* The life of a view, the requests that pass through it, and its status. */
#include "view/lane.h"
#include "view/scan.h"
#include "view/traffic.h"

/* The guest may be waiting. What takes longer is indexed while it works. */
#define OPEN_MS 20000

struct storm_view *storm_view_create(struct storm_stage *stage,
                                     const struct storm_observer *observer,
                                     void *context)
{
    struct storm_view *view = zeroed(sizeof *view);

    if (observer)
        memcpy(&view->observer, observer,
               MIN(observer->size, sizeof view->observer));
    view->context = context;
    view->device.disk = storm_stage_below(stage);
    view->device.cancelled = &view->cancelled;
    view->memory_limit = volume_memory_limit();
    view->index_ms = OPEN_MS;
    lane_init(view);
    return view;
}

void storm_view_limit(struct storm_view *view, uint64_t memory,
                      uint32_t index_ms, const char *excuse)
{
    view->memory_limit = MIN(memory, volume_memory_limit());
    view->index_ms = index_ms;
    view->device.excuse = excuse;
}

int storm_view_open(struct storm_view *view, struct storm_error *error)
{
    struct device device = view->device;

    device.deadline = device_clock() + view->index_ms;
    volume_scan(&view->opened, &device, &(struct volume){0},
                view->memory_limit);
    return 0;
}

void storm_view_start(struct storm_view *view)
{
    volume_succeed(&view->opened, &view->volume);
    view->volume = view->opened;
    view->opened = (struct volume){0};
    view->is_started = true;
    scan_tell_first(view);
    /* A service above has written while it opened. */
    if (view->is_scan_urgent)
        EACH(fs, view->volume.filesystems)
            filesystem_make_stale(*fs, "it was written to while it was read");
    lane_advance(view);
}

void storm_view_resize(struct storm_view *view)
{
    view->is_scan_urgent = true;
    lane_advance(view);
}

void storm_view_quiesce(struct storm_view *view, storm_callback_fn *done,
                        void *context)
{
    view->cancelled = view->scan != NULL;
    view->is_closing = true;
    view->quiet = done;
    view->quiet_context = context;
    lane_advance(view);
}

void storm_view_destroy(struct storm_view *view)
{
    storm_timer_free(view->tick);
    volume_clear(&view->opened);
    volume_clear(&view->volume);
    CLEAR(view->races);
    free(view);
}

/* ---- Requests ---- */

static bool is_write(const struct storm_io *io)
{
    return io->op == STORM_WRITE || io->op == STORM_ZERO ||
           io->op == STORM_DISCARD;
}

void storm_view_send(struct storm_view *view, struct storm_io *io,
                     storm_done_fn *done, void *context)
{
    if (is_write(io)) {
        view->is_scan_urgent |= !view->is_started;
        lane_write(view, io, done, context);
        return;
    }
    if (io->op == STORM_READ)
        traffic_read(view, io);
    storm_io_submit(view->device.disk, io, done, context);
}

static void clone_is_back(void *context, struct storm_io *clone, int err)
{
    storm_io_free(clone);
    storm_io_complete(context, err);
}

void storm_view_submit(struct storm_view *view, struct storm_io *io)
{
    if (is_write(io)) {
        struct storm_io *clone = storm_io_clone(io, false);

        storm_io_tie(clone, io);
        storm_view_send(view, clone, clone_is_back, io);
        return;
    }
    if (io->op == STORM_READ)
        traffic_read(view, io);
    storm_io_forward(view->device.disk, io);
}

/* ---- Status ---- */

void storm_view_status(struct storm_view *view, struct storm_report *report)
{
    const struct volume *volume = &view->volume;
    struct coverage coverage;

    volume_cover(volume, &coverage);
    storm_report_add(
        report,
        STORM_FIELDS(STORM_TEXT("coverage", coverage.word),
                     STORM_TEXT("coverage_reason", coverage.reason),
                     STORM_NUMBER("filesystems", coverage.filesystems),
                     STORM_NUMBER("files", coverage.files),
                     STORM_NUMBER("memory", volume_memory(volume)),
                     STORM_NUMBER("index_ms", volume->index_ms),
                     STORM_NUMBER("commits", view->commits),
                     STORM_NUMBER("settled",
                                  view->is_started && lane_is_settled(view))));
}
