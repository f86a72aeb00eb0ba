#include "view/lane.h"

#include "view/scan.h"
#include "view/traffic.h"
#include "view/update.h"

#define TICK_MS 25
/* Metadata that is written in place is read once it has been left alone for a
 * while, when it is most likely to be consistent; but not later than this. */
#define QUIET_MS 100
#define LATEST_MS 900

struct write {
    STAILQ_ENTRY(write) next;
    struct storm_view *view;
    struct storm_io *io;
    storm_done_fn *done;
    void *context;
    bool has_yielded; /* To an update of dirty blocks. */
    bool is_sent;
};

/* ---- The journals that a write touches ---- */

struct log_write {
    struct filesystem *fs;
    uint64_t offset, length; /* In the journal's file. */
    const uint8_t *data;
};

/* Gives the first from *at on, and moves *at past it. */
static bool next_log_write(const struct storm_view *view,
                           const struct storm_io *io, uint64_t *at,
                           struct log_write *log)
{
    struct piece piece;

    while (
        volume_next_piece(&view->volume, at, io->offset + io->length, &piece)) {
        struct filesystem *fs = piece.fs;

        if (!filesystem_is_followed(fs) || !fs->journal)
            continue;

        const struct runs *runs = &fs->model.runs;
        uint64_t size = fs->shape.block_size, end = piece.offset + piece.length;
        uint64_t block = MAX(piece.offset / size, fs->log_start);
        uint64_t last = MIN(howmany(end, size), fs->log_end);
        const struct run *run;

        while ((run = run_at(runs, runs_find(runs, block, last))) &&
               run->kind != RUN_JOURNAL)
            block = run_end(run);
        if (!run)
            continue;

        uint64_t start = MAX(piece.offset, run->start * size);
        uint64_t on_volume = piece.volume_offset + (start - piece.offset);

        *log = (struct log_write){
            .fs = fs,
            .offset = run->logical * size + (start - run->start * size),
            .length = MIN(end, run_end(run) * size) - start,
        };
        if (io->op == STORM_WRITE)
            log->data = (const uint8_t *)io->data + (on_volume - io->offset);
        *at = on_volume + log->length;
        return true;
    }
    return false;
}

/* ---- Writes ---- */

static void answer(struct write *write, int err)
{
    write->done(write->context, write->io, err);
    free(write);
}

/* Even one that was cancelled may have landed, with its answer lost. */
static void landed(void *context, struct storm_io *io, int err)
{
    struct write *write = context;
    struct storm_view *view = write->view;

    view->writes_below--;
    if (view->gated == write) {
        view->gated = NULL;
        if (err < 0)
            update_lose_write(view->update, io, err);
        update_finish(view);
    }
    traffic_written(view, io, err < 0);
    if (view->scan && !view->writes_below)
        scan_drained(view->scan);
    /* Before the guest can answer: a scan may have to hold the next write. */
    lane_advance(view);
    answer(write, err);
}

static void send(struct write *write)
{
    write->is_sent = true;
    write->view->writes_below++;
    storm_io_submit(write->view->device.disk, write->io, landed, write);
}

static void update_is_ready(void *context)
{
    struct storm_view *view = context;
    struct write *write = view->gated;
    bool is_overdue = update_is_overdue(view->update);

    if (write)
        send(write);
    if (write && !is_overdue && update_has_plan(view->update))
        return;
    view->gated = NULL;
    if (!is_overdue)
        update_finish(view);
    lane_advance(view);
}

/* What was written in place comes before the commits that build on it. */
static bool yield_to_dirty_blocks(struct write *write)
{
    struct log_write log;

    for (uint64_t at = write->io->offset;
         !write->has_yielded &&
         next_log_write(write->view, write->io, &at, &log);) {
        write->has_yielded = log.fs->dirty.used;
        if (write->has_yielded) {
            update_start(write->view, log.fs, PLAN_IN_PLACE, false,
                         update_is_ready);
            return true;
        }
    }
    return false;
}

static void admit(struct write *write)
{
    struct storm_view *view = write->view;
    struct filesystem *committing = NULL;
    struct log_write log;

    for (uint64_t at = write->io->offset;
         !view->is_blind && next_log_write(view, write->io, &at, &log);) {
        struct filesystem *fs = log.fs;

        if (journal_may_commit(fs->journal, log.offset, log.data, log.length)) {
            fs->has_unread = true;
            committing = fs;
        }
        journal_write(fs->journal, log.offset, log.data, log.length);
        if (log.offset == 0)
            filesystem_retire_commits(fs);
    }
    if (!committing) {
        send(write);
        return;
    }
    view->gated = write;
    update_start(view, committing, PLAN_COMMIT,
                 update_is_resent(committing, write->io), update_is_ready);
}

static bool must_queue(const struct storm_view *view, const struct storm_io *io)
{
    uint64_t at = io->offset;
    struct log_write log;

    return view->scan ? scan_holds_writes(view->scan)
                      : next_log_write(view, io, &at, &log);
}

void lane_write(struct storm_view *view, struct storm_io *io,
                storm_done_fn *done, void *context)
{
    struct write *write = storm_allocate(sizeof *write);

    *write = (struct write){{0}, view, io, done, context, false, false};
    if (must_queue(view, io)) {
        STAILQ_INSERT_TAIL(&view->waiting, write, next);
        lane_advance(view);
    } else {
        send(write);
    }
}

/* ---- Aborts ---- */

static bool keeps_commit(const struct storm_view *view)
{
    return view->gated && !view->gated->is_sent;
}

/* What they wait for may take hours, and until they end even reads wait. */
static void cancel_aborted_writes(struct storm_view *view)
{
    STAILQ_HEAD(, write) cancelled = STAILQ_HEAD_INITIALIZER(cancelled);
    typeof(view->waiting) kept = STAILQ_HEAD_INITIALIZER(kept);
    struct write *write;

    if (keeps_commit(view) && storm_io_is_aborted(view->gated->io)) {
        update_lose_write(view->update, view->gated->io, -ECANCELED);
        STAILQ_INSERT_TAIL(&cancelled, view->gated, next);
        view->gated = NULL;
    }
    while ((write = STAILQ_FIRST(&view->waiting))) {
        STAILQ_REMOVE_HEAD(&view->waiting, next);
        if (storm_io_is_aborted(write->io))
            STAILQ_INSERT_TAIL(&cancelled, write, next);
        else
            STAILQ_INSERT_TAIL(&kept, write, next);
    }
    STAILQ_CONCAT(&view->waiting, &kept);
    /* Only now, since an answer may bring a new write. */
    while ((write = STAILQ_FIRST(&cancelled))) {
        STAILQ_REMOVE_HEAD(&cancelled, next);
        answer(write, -ECANCELED);
    }
}

/* ---- What is due ---- */

static bool has_rested(uint64_t first, uint64_t last)
{
    return storm_now() >= MIN(last + QUIET_MS, first + LATEST_MS);
}

static bool is_scan_due(struct storm_view *view)
{
    bool is_due = view->is_scan_urgent ||
                  (view->first_disturbed &&
                   has_rested(view->first_disturbed, view->last_disturbed));

    EACH(each, view->volume.filesystems) {
        struct filesystem *fs = *each;

        if (fs->retry_at && fs->retry_at <= storm_now())
            filesystem_make_stale(fs,
                                  "it was damaged, and has been written to");
        is_due |= *fs->stale != '\0';
    }
    return is_due && view->is_started && !view->is_closing &&
           storm_now() >= view->no_scan_before;
}

static bool is_reading_due(const struct storm_view *view,
                           const struct filesystem *fs)
{
    if (view->is_closing || fs->is_behind)
        return true;
    if (fs->torn_since && !update_may_wait(view, fs))
        return true;
    return fs->first_written && storm_now() >= fs->no_read_before &&
           has_rested(fs->first_written, fs->last_written);
}

static void scan_moved(void *context)
{
    lane_advance(context);
}

static bool admit_next(struct storm_view *view)
{
    struct write *write = STAILQ_FIRST(&view->waiting);

    if (write && (view->is_blind || !yield_to_dirty_blocks(write))) {
        STAILQ_REMOVE_HEAD(&view->waiting, next);
        admit(write);
    }
    return write;
}

/* Starts one thing, if there is any to start. */
static bool step(struct storm_view *view)
{
    if (view->update)
        return update_is_overdue(view->update) && admit_next(view);
    if (view->scan)
        return !scan_holds_writes(view->scan) && admit_next(view);
    EACH(fs, view->volume.filesystems) {
        if (filesystem_is_followed(*fs) && (*fs)->has_unread) {
            update_start(view, *fs, PLAN_COMMIT, false, update_is_ready);
            return true;
        }
    }
    /* Writes that waited for one scan do not wait for the next. */
    if (admit_next(view))
        return true;
    if (is_scan_due(view)) {
        scan_start(view, scan_moved);
        return true;
    }
    EACH(each, view->volume.filesystems) {
        struct filesystem *fs = *each;

        if (!fs->dirty.used) {
            traffic_expire(view, fs, view->is_closing);
        } else if (filesystem_is_followed(fs) && is_reading_due(view, fs)) {
            update_start(view, fs, PLAN_IN_PLACE, false, update_is_ready);
            return true;
        }
    }
    return false;
}

bool lane_is_settled(const struct storm_view *view)
{
    EACH(fs, view->volume.filesystems)
        if (*(*fs)->stale || (*fs)->retry_at || (*fs)->dirty.used ||
            (*fs)->doubtful.count)
            return false;
    return !view->update && !view->scan && !view->first_disturbed &&
           !view->is_scan_urgent;
}

static void tick(void *context)
{
    struct storm_view *view = context;

    view->is_ticking = false;
    cancel_aborted_writes(view);
    lane_advance(view);
}

/* An update or a scan advances the lane itself when it ends. */
static bool needs_tick(const struct storm_view *view)
{
    if (view->update || view->scan)
        return keeps_commit(view) || !STAILQ_EMPTY(&view->waiting);
    return view->is_started && !lane_is_settled(view);
}

static void fall_quiet(struct storm_view *view)
{
    storm_callback_fn *quiet = view->quiet;

    if (!quiet || view->update || view->scan || view->writes_below)
        return;
    view->quiet = NULL;
    storm_timer_free(view->tick);
    view->tick = NULL;
    quiet(view->quiet_context);
}

void lane_advance(struct storm_view *view)
{
    if (view->is_advancing)
        return;
    view->is_advancing = true;
    while (step(view))
        continue;
    view->is_advancing = false;

    if (view->is_closing) {
        fall_quiet(view);
    } else if (!view->is_ticking && needs_tick(view)) {
        view->is_ticking = true;
        storm_timer_start(view->tick, TICK_MS);
    }
}

void lane_init(struct storm_view *view)
{
    STAILQ_INIT(&view->waiting);
    view->tick = storm_timer_new(tick, view);
}
