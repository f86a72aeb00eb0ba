/* The log's life. */
#include "append.h"
#include "commands.h"
#include "drain.h"
#include "overlay.h"
#include "recover.h"
#include "ring.h"
#include "volume.h"

struct log *log_new(const struct log_config *config)
{
    struct log *log = NEW(struct log);

    log->config = *config;
    log->run = storm_stage_run(config->stage);
    log->below = storm_stage_below(config->stage);
    TAILQ_INIT(&log->reads);
    TAILQ_INIT(&log->waiting);
    TAILQ_INIT(&log->pauses);
    log->watch = storm_timer_new(append_watch, log);
    log->pause_timer = storm_timer_new(commands_resume, log);
    return log;
}

void log_free(struct log *log)
{
    if (log->disk)
        storm_disk_free(log->disk);
    storm_timer_free(log->watch);
    storm_timer_free(log->pause_timer);
    extents_clear(&log->index);
    CLEAR(log->nominees);
    free(log->sums);
    free(log);
}

bool log_is_lost(const struct log *log)
{
    return log->is_lost;
}

static void submit(void *context, struct storm_io *io)
{
    struct log *log = context;

    if (io->op == STORM_READ)
        overlay_read(log, io);
    else if (log->mode == LOG_SERVING)
        append_submit(log, io);
    else if (io->op != STORM_FLUSH)
        storm_io_complete(io, -EROFS);
    else if (log->mode == LOG_CLOSED && !log_is_empty(log))
        storm_io_complete(io, -log->drain_trouble.code);
    else
        storm_io_forward(log->below, io);
}

/* ---- Closing ---- */

static void tell_undrained(const struct log *log, enum storm_severity severity,
                           const char *type, const char *reason)
{
    storm_stage_event(log->config.stage, severity, type,
                      STORM_FIELDS(STORM_NUMBER("bytes", log_used(log)),
                                   STORM_TEXT("reason", reason)));
}

/* Fiber. Once the drainer is done. */
static void release(struct log *log)
{
    struct header next = log->header;
    struct storm_error ignored;

    log->mode = LOG_CLOSED;
    if (!log_is_empty(log))
        tell_undrained(log, STORM_ERROR, "undrained",
                       log->drain_trouble.message);
    /* If this fails, the next relay only waits a second more. */
    next.holder = 0;
    ring_commit(log, &next, &ignored);
}

static void run_drainer(void *context)
{
    struct log *log = context;

    drain_run(log);
    release(log);
    log->closed(log->closed_context);
}

static void run_appender(void *context)
{
    struct log *log = context;

    append_run(log);
    log->is_appending = false;
    condition_signal(&log->to_drain);
}

void log_close(struct log *log, storm_callback_fn *done, void *context)
{
    if (log->mode != LOG_SERVING) {
        if (log->mode == LOG_READING && log->run->purpose == STORM_TO_SERVE &&
            log->entries) {
            storm_fail(&log->drain_trouble, EROFS,
                       "cannot drain the log: the volume is read-only");
            tell_undrained(log, STORM_ERROR, "undrained",
                           log->drain_trouble.message);
            log->mode = LOG_CLOSED;
        }
        done(context);
        return;
    }
    if (!log_is_empty(log))
        tell_undrained(log, STORM_INFO, "draining",
                       "until \"stopped\" follows, the volume is whole only "
                       "with its log");
    log->is_closing = true;
    log->closed = done;
    log->closed_context = context;
    commands_resume(log);
    condition_signal(&log->to_append);
}

/* ---- Opening ---- */

/* Fiber. An import is large, and is to be verified on the volume itself. */
static int empty_for_import(struct log *log, struct storm_error *error)
{
    log->is_closing = true;
    drain_run(log);
    release(log);
    if (!log_is_empty(log))
        return -(*error = log->drain_trouble).code;
    log->mode = LOG_UNUSED;
    return 0;
}

static int open_for_purpose(struct log *log, struct storm_error *error)
{
    const struct storm_geometry *volume = storm_disk_geometry(log->below);
    bool to_serve = log->run->purpose == STORM_TO_SERVE &&
                    !(volume->flags & STORM_READ_ONLY);
    int err = recover(log, to_serve, error);

    if (err < 0) /* An erase may have been cut short, or the log never made. */
        return err == -ENODATA && log->run->purpose == STORM_TO_ERASE ? 0 : err;
    if (to_serve && log->run->flags & STORM_IMPORTING)
        return empty_for_import(log, error);
    log->mode = to_serve ? LOG_SERVING : LOG_READING;
    log->disk = storm_disk_new(log->config.stage, volume, "", submit, log);
    if (to_serve) {
        log->is_appending = true;
        fiber_start(run_appender, log);
        fiber_start(run_drainer, log);
    }
    return 0;
}

struct opening {
    struct log *log;
    struct storm_error *error;
    int err;
};

static void open_on_fiber(void *context)
{
    struct opening *opening = context;

    opening->err = open_for_purpose(opening->log, opening->error);
    storm_stage_hand_back(opening->log->config.stage);
}

static void open_on_loop(void *opening)
{
    fiber_start(open_on_fiber, opening);
}

int log_open(struct log *log, struct storm_disk **disk,
             struct storm_error *error)
{
    struct opening opening = {log, error, 0};

    if (log->run->purpose == STORM_TO_FORMAT)
        return volume_format(log, error);
    storm_stage_hand_over(log->config.stage, open_on_loop, &opening);
    if (log->disk)
        *disk = log->disk;
    return opening.err;
}
