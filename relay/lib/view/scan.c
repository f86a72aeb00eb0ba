#include "view/scan.h"

#include <stdio.h>

#include "view/traffic.h"

#define HOLD_MS 2000
/* A scan that took longer is followed by as long a rest. */
#define QUICK_MS 1000
#define UNREADABLE_RETRY_MS 5000

struct scan {
    struct storm_view *view;
    storm_callback_fn *moved;
    struct storm_timer *patience;
    uint64_t began;
    enum {
        DRAINING,
        SCANNING,
        DRAINING_AGAIN, /* Only if writes went on unseen. */
        CATCHING_UP,
    } state;
    size_t room;
    struct volume kept; /* Only borrows its file systems. */
    struct volume found;
    VECTOR(struct filesystem *) lost; /* Their journals are unreadable. */
};

/* ---- What there is to tell ---- */

/* A gap, with texts of its own. */
struct notice {
    char *reason, *message, *filesystem;
};

typedef VECTOR(struct notice) notice_vector;

static char *copy_text(const char *text)
{
    return duplicate(text, strlen(text) + 1);
}

static void add_notice(notice_vector *notices, struct storm_gap gap)
{
    PUSH(*notices,
         (struct notice){copy_text(gap.reason), copy_text(gap.message),
                         copy_text(gap.filesystem)});
}

static void add_rescan(notice_vector *notices, const struct filesystem *fs,
                       const char *why, const char *outcome)
{
    char message[2 * sizeof fs->stale];

    snprintf(message, sizeof message, "%s; %s", why, outcome);
    add_notice(notices,
               (struct storm_gap){"rescan", message, filesystem_name(fs)});
}

static void tell(struct storm_view *view, notice_vector notices)
{
    EACH(notice, notices) {
        view_tell_gap(view, (struct storm_gap){notice->reason, notice->message,
                                               notice->filesystem});
        free(notice->reason);
        free(notice->message);
        free(notice->filesystem);
    }
    CLEAR(notices);
}

static bool has_gap(const struct volume *volume, const struct storm_gap *gap)
{
    struct storm_gap other;

    for (size_t i = 0; i < volume_areas(volume); i++)
        if (volume_gap(volume, i, &other) &&
            !strcmp(other.filesystem, gap->filesystem) &&
            !strcmp(other.message, gap->message))
            return true;
    return false;
}

static void add_new_gaps(notice_vector *notices, const struct volume *old,
                         const struct volume *new)
{
    struct storm_gap gap;

    for (size_t i = 0; i < volume_areas(new); i++)
        if (volume_gap(new, i, &gap) && !has_gap(old, &gap))
            add_notice(notices, gap);
}

static const struct filesystem *namesake(const struct volume *volume,
                                         const struct filesystem *fs)
{
    EACH(other, volume->filesystems)
        if (!(*other)->failure.code &&
            !strcmp(filesystem_name(*other), filesystem_name(fs)))
            return *other;
    return NULL;
}

static bool is_reindexed(const struct volume *old, const struct volume *new)
{
    EACH(fs, new->filesystems)
        if (!volume_has(old, *fs))
            return true;
    return old->filesystems.count != new->filesystems.count;
}

static notice_vector compare(const struct volume *old, const struct volume *new,
                             bool was_blind)
{
    const char *moved = "its size or place changed";
    notice_vector notices = {0};

    EACH(fs, old->filesystems)
        if (!(*fs)->failure.code && !namesake(new, *fs))
            add_rescan(&notices, *fs, *(*fs)->stale ? (*fs)->stale : moved,
                       "it is no longer followed");
    EACH(fs, new->filesystems) {
        const struct filesystem *was = namesake(old, *fs);

        if ((*fs)->failure.code || (was == *fs && !was_blind))
            continue;
        if (was == *fs)
            add_rescan(&notices, *fs, "the volume was being scanned",
                       "writes went unseen meanwhile");
        else
            add_rescan(&notices, *fs,
                       !was          ? "a file system appeared"
                       : *was->stale ? was->stale
                                     : moved,
                       was_blind ? "it was indexed, and writes went unseen "
                                   "meanwhile"
                                 : "it was indexed");
    }
    add_new_gaps(&notices, old, new);
    return notices;
}

/* What could not be read is tried again, whether or not it is written to. */
static void plan_retries(struct storm_view *view)
{
    uint64_t later = storm_now() + UNREADABLE_RETRY_MS;

    if (!view->volume.layout) {
        traffic_disturb_layout(view);
        view->no_scan_before = later;
    }
    EACH(fs, view->volume.filesystems)
        if ((*fs)->failure.code == EIO && !(*fs)->retry_at)
            (*fs)->retry_at = later;
}

void scan_tell_first(struct storm_view *view)
{
    notice_vector notices = {0};

    add_new_gaps(&notices, &(struct volume){0}, &view->volume);
    plan_retries(view);
    tell(view, notices);
}

/* ---- Catching up ---- */

/* The loop leaves journals alone meanwhile. */
static void reopen_journals(void *context)
{
    struct scan *scan = context;
    struct storm_error error;

    EACH(fs, scan->found.filesystems)
        if (!(*fs)->failure.code && (*fs)->journal &&
            filesystem_open_journal(*fs, scan->room, &error) < 0)
            PUSH(scan->lost, *fs);
}

static bool touches_clue(const struct layout *layout, const struct range *race)
{
    size_t low = 0, high = layout->clue_count;

    while (low < high) {
        size_t middle = (low + high) / 2;
        const struct layout_clue *clue = &layout->clues[middle];

        if (clue->offset + clue->length <= race->offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low < layout->clue_count &&
           layout->clues[low].offset < race->offset + race->length;
}

/* What changed unseen was written in place, or is still in a journal. */
static void catch_up(struct storm_view *view)
{
    EACH(race, view->races)
        if (view->volume.layout && touches_clue(view->volume.layout, race))
            traffic_disturb_layout(view);
    traffic_settle_races(view);
    EACH(each, view->volume.filesystems) {
        struct filesystem *fs = *each;

        EACH(copy, fs->copies.by_home) {
            const struct run *run = run_holding(&fs->model.runs, copy->key);

            if (copy->value && run && plan_depends_on(run))
                traffic_mark_dirty(fs, copy->key);
        }
        fs->is_behind &= fs->dirty.used > 0;
    }
}

/* ---- The steps ---- */

static void finish(void *context)
{
    struct scan *scan = context;
    struct storm_view *view = scan->view;
    storm_callback_fn *moved = scan->moved;
    uint64_t took = storm_now() - scan->began;
    bool was_blind = view->is_blind;

    EACH(fs, scan->found.filesystems) {
        /* An index of what changes as it is read is bound to look damaged. */
        if (was_blind && !volume_has(&view->volume, *fs)) {
            (*fs)->is_behind = true;
            if ((*fs)->journal || (*fs)->is_mounted)
                *(*fs)->damage = '\0';
        }
    }

    notice_vector notices = compare(&view->volume, &scan->found, was_blind);
    bool is_new = was_blind || is_reindexed(&view->volume, &scan->found);

    volume_succeed(&scan->found, &view->volume);
    view->volume = scan->found;
    view->naming++;
    view->cursor.name = 0;
    view->is_blind = false;
    view->no_scan_before = storm_now() + (took > QUICK_MS ? took : 0);
    EACH(fs, scan->lost)
        filesystem_make_stale(*fs, "its journal could not be read again");
    if (was_blind)
        catch_up(view);
    plan_retries(view);

    if (view->cancelled)
        view->observer.gap = NULL;
    tell(view, notices);
    if (is_new)
        view_tell_reindexed(view);
    if (view->observer.updated)
        view->observer.updated(view->context);

    storm_timer_free(scan->patience);
    CLEAR(scan->kept.filesystems);
    CLEAR(scan->lost);
    free(scan);
    view->scan = NULL;
    moved(view);
}

static void read_volume(void *context)
{
    struct scan *scan = context;
    struct device device = scan->view->device;

    if (device.excuse)
        device.deadline = device_clock() + scan->view->index_ms;
    volume_scan(&scan->found, &device, &scan->kept, scan->room);
}

static void volume_was_read(void *context)
{
    struct scan *scan = context;

    if (!scan->view->is_blind) {
        finish(scan);
        return;
    }
    scan->state = DRAINING_AGAIN;
    if (!scan->view->writes_below)
        scan_drained(scan);
}

static void begin_reading(struct scan *scan)
{
    struct storm_view *view = scan->view;

    /* In the place of one that failed, there may be a new one. */
    EACH(fs, view->volume.filesystems) {
        if (*(*fs)->stale)
            filesystem_forget(*fs);
        else if (!(*fs)->failure.code || !view->first_disturbed)
            PUSH(scan->kept.filesystems, *fs);
    }
    view->cursor.name = 0;
    view->first_disturbed = view->last_disturbed = 0;
    view->is_scan_urgent = false;
    scan->kept.index_ms = view->volume.index_ms;
    scan->room = view_room(view);
    scan->state = SCANNING;
    storm_work(read_volume, volume_was_read, scan);
}

void scan_drained(struct scan *scan)
{
    if (scan->state == DRAINING) {
        begin_reading(scan);
    } else if (scan->state == DRAINING_AGAIN) {
        scan->state = CATCHING_UP;
        storm_work(reopen_journals, finish, scan);
    }
}

static void lose_patience(void *context)
{
    struct scan *scan = context;
    struct storm_view *view = scan->view;

    view->is_blind = view->records_races = true;
    if (scan->state == DRAINING)
        begin_reading(scan);
    scan->moved(view);
}

bool scan_holds_writes(const struct scan *scan)
{
    return scan->state != SCANNING || !scan->view->is_blind;
}

void scan_start(struct storm_view *view, storm_callback_fn *moved)
{
    struct scan *scan = view->scan = storm_allocate(sizeof *scan);

    *scan = (struct scan){view, moved, storm_timer_new(lose_patience, scan),
                          .began = storm_now()};
    storm_timer_start(scan->patience, HOLD_MS);
    if (!view->writes_below)
        scan_drained(scan);
}
