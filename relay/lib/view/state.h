/* What a view is made of. From the top down:
 *
 *   view.c       its life and status;  questions.c, what it is asked
 *   lane.c       passes writes on, and decides what happens next
 *   scan.c       indexes the volume anew
 *   update.c     brings one commit, or metadata written in place, into a model
 *   traffic.c    works out what a read or write touches
 *
 * One scan or update is open at a time.
 */
#pragma once

#include <sys/queue.h>

#include "view/volume.h"

struct write;
struct update;
struct scan;

struct range {
    uint64_t offset, length;
};

struct storm_view {
    struct storm_observer observer;
    void *context;
    struct device device; /* With no area. */
    atomic_bool cancelled;
    size_t memory_limit;
    uint32_t index_ms; /* For the open; with an excuse, for any scan. */

    struct volume volume;
    struct volume opened; /* The worker's, until the view starts. */
    uint64_t naming, commits;

    struct update *update;
    struct scan *scan;
    /* That of the update, if it makes up for writes that a scan did not see. */
    const struct filesystem *catching_up;
    /* When the layout was first and last disturbed since it was read, or 0. */
    uint64_t first_disturbed, last_disturbed;
    bool is_scan_urgent;
    uint64_t no_scan_before;

    /* While metadata is being read, the ranges that are written meanwhile. */
    bool records_races;
    bool is_blind; /* Nothing else is made of them. */
    VECTOR(struct range) races;

    STAILQ_HEAD(, write) waiting;
    struct write *gated; /* The one that completes the update's commit. */
    size_t writes_below;
    struct storm_timer *tick;
    bool is_started, is_ticking, is_advancing, is_closing;
    storm_callback_fn *quiet;
    void *quiet_context;

    /* Where storm_view_path left off. */
    struct {
        struct storm_file file;
        size_t index;
        uint32_t name;
    } cursor;
};

static inline size_t view_room(const struct storm_view *view)
{
    size_t room = view->memory_limit;

    EACH(fs, view->volume.filesystems)
        room = filesystem_leaves(*fs, room);
    return room;
}

static inline void view_tell_gap(struct storm_view *view, struct storm_gap gap)
{
    if (view->observer.gap)
        view->observer.gap(view->context, &gap);
}

static inline void view_tell_reindexed(struct storm_view *view)
{
    if (view->observer.reindexed)
        view->observer.reindexed(view->context);
}
