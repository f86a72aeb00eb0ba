/* The monitor service: reports what happens to files, from the blocks alone. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "loader.h"
#include "ransom/ransom.h"
#include "watcher.h"

#define MAX_EVENT_RATE 1000000

struct monitor {
    struct storm_stage *stage;
    struct storm_view *view;
    struct watcher watcher;
    struct loader loader;
    struct ransom *ransom;
    uint64_t started_at;
    storm_callback_fn *quiet;
    void *quiet_context;
};

/* ---- What the view tells ---- */

static void review(void *context, const struct storm_change *const *changes,
                   size_t count)
{
    struct monitor *monitor = context;

    ransom_review(monitor->ransom, changes, count);
}

static void changed(void *context, const struct storm_change *change)
{
    struct monitor *monitor = context;

    watcher_changed(&monitor->watcher, change);
}

static void accessed(void *context, const struct storm_access *access)
{
    struct monitor *monitor = context;

    watcher_accessed(&monitor->watcher, access);
}

static void missed(void *context, const struct storm_gap *gap)
{
    struct monitor *monitor = context;

    watcher_gap(&monitor->watcher, gap);
}

static const struct storm_observer observer = {
    .size = sizeof observer,
    .review = review,
    .changed = changed,
    .accessed = accessed,
    .gap = missed,
};

/* ---- Serving ---- */

static void monitor_destroy(void *self)
{
    struct monitor *monitor = self;

    if (monitor->ransom)
        ransom_destroy(monitor->ransom);
    watcher_free(&monitor->watcher);
    storm_view_destroy(monitor->view);
    free(monitor);
}

static int monitor_create(struct storm_stage *stage, void **self,
                          struct storm_error *error)
{
    uint64_t rate;

    if (storm_stage_number(stage, "event-rate", 1, MAX_EVENT_RATE, &rate,
                           error) < 0)
        return -error->code;

    struct monitor *monitor = *self = storm_allocate(sizeof *monitor);
    *monitor = (struct monitor){
        .stage = stage,
        .view = storm_view_create(stage, &observer, monitor),
        .loader = {.stage = stage, .watcher = &monitor->watcher},
    };
    watcher_init(&monitor->watcher, stage, monitor->view, rate);

    int err = loader_load(&monitor->loader, error);
    if (err == 0)
        err = ransom_create(stage, monitor->view, &monitor->ransom, error);
    if (err < 0)
        monitor_destroy(monitor);
    return err;
}

static int monitor_open(void *self, struct storm_geometry *exported,
                        struct storm_error *error)
{
    struct monitor *monitor = self;

    return storm_view_open(monitor->view, error);
}

static void monitor_start(void *self)
{
    struct monitor *monitor = self;

    monitor->started_at = storm_now();
    storm_view_start(monitor->view);
    ransom_start(monitor->ransom);
}

static void monitor_submit(void *self, struct storm_io *io)
{
    struct monitor *monitor = self;

    ransom_submit(monitor->ransom, io);
}

static void monitor_resize(void *self)
{
    struct monitor *monitor = self;
    struct storm_disk *below = storm_stage_below(monitor->stage);

    storm_view_resize(monitor->view);
    storm_stage_grow(monitor->stage, storm_disk_geometry(below)->size);
}

/* ---- Stopping, one part after another ---- */

static void view_is_quiet(void *context)
{
    struct monitor *monitor = context;

    watcher_flush(&monitor->watcher);
    monitor->quiet(monitor->quiet_context);
}

static void ransom_is_quiet(void *context)
{
    struct monitor *monitor = context;

    storm_view_quiesce(monitor->view, view_is_quiet, monitor);
}

static void loader_is_quiet(void *context)
{
    struct monitor *monitor = context;

    ransom_quiesce(monitor->ransom, ransom_is_quiet, monitor);
}

static void monitor_quiesce(void *self, storm_callback_fn *done, void *context)
{
    struct monitor *monitor = self;

    monitor->quiet = done;
    monitor->quiet_context = context;
    loader_quiesce(&monitor->loader, loader_is_quiet, monitor);
}

/* ---- Status and commands ---- */

static void monitor_status(void *self, struct storm_report *report)
{
    struct monitor *monitor = self;

    storm_view_status(monitor->view, report);
    watcher_status(&monitor->watcher, report);
    ransom_status(monitor->ransom, report);
    storm_report_add(
        report, STORM_FIELDS(STORM_NUMBER("heartbeat",
                                          storm_now() - monitor->started_at)));
}

static int monitor_command(void *self, const char *action, const char *argument,
                           struct storm_report *report,
                           struct storm_error *error)
{
    struct monitor *monitor = self;

    if (!strcmp(action, "reload"))
        return loader_reload(&monitor->loader, report, error);
    return ransom_command(monitor->ransom, action, argument, report, error);
}

const struct storm_service storm_monitor = {
    STORM_ABI,
    .name = "monitor",
    .traits = STORM_NEEDS_PLAINTEXT,
    .options =
        (const struct storm_option[]){
            {.name = "watch", .flags = STORM_REPEATABLE},
            {.name = "alert", .flags = STORM_REPEATABLE},
            {.name = "rules"},
            {.name = "event-rate", .fallback = "10000"},
            {.name = "ransomware",
             .choices = "off|alert|hold",
             .fallback = "alert"},
            {.name = "state"},
            {.name = "held"},
            {0},
        },
    .ops = STORM_ALL_OPS,
    .create = monitor_create,
    .open = monitor_open,
    .start = monitor_start,
    .submit = monitor_submit,
    .resize = monitor_resize,
    .quiesce = monitor_quiesce,
    .status = monitor_status,
    .command = monitor_command,
    .destroy = monitor_destroy,
};
