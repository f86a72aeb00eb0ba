#include "partial.h"

#include <errno.h>
#include <stdlib.h>

#include "copy.h"
#include "requests.h"
#include "sentinels.h"
#include "sweep.h"

/* ---- What the view tells ---- */

static void review(void *context, const struct storm_change *const *changes,
                   size_t count)
{
    struct partial *partial = context;

    choice_review(partial->choice, changes, count);
    storm_view_proceed(partial->view);
}

static void changed(void *context, const struct storm_change *change)
{
    struct partial *partial = context;

    choice_changed(partial->choice, change);
}

static void claimed(void *context, uint64_t offset, uint64_t length)
{
    struct partial *partial = context;

    spans_add(&partial->claimed, (struct span){offset, offset + length});
}

static void reindexed(void *context)
{
    struct partial *partial = context;

    partial->is_reindexed = true;
    EACH_COPY(copy, partial)
        partial_copy_miss_all(copy);
}

static void updated(void *context)
{
    struct partial *partial = context;

    choice_updated(partial->choice, &partial->claimed);
    partial->is_updated = true;
    storm_timer_start(partial->update_timer, 0);
}

static void take_update(void *partial)
{
    requests_take_update(partial);
}

/* ---- Serving ---- */

void partial_start(struct partial *partial)
{
    storm_view_start(partial->view);
    sentinels_start(partial->sentinels);
}

void partial_submit(struct partial *partial, struct storm_io *io)
{
    requests_submit(partial, io);
}

void partial_resize(struct partial *partial, uint64_t size)
{
    struct span new = {partial->size, size};

    partial->size = size;
    EACH_COPY(copy, partial)
        partial_copy_miss(copy, new);
    partial_copies_demote(partial, "the volume has grown");
    storm_view_resize(partial->view);
}

struct partial_progress partial_progress(struct partial *partial, size_t index)
{
    struct partial_copy *copy = &partial->copies[index];
    uint64_t left = spans_bytes(&copy->missed) + spans_bytes(&copy->unread);

    copy->total = MAX(copy->total, left);
    return (struct partial_progress){left, copy->total, copy->repaired};
}

void partial_status(struct partial *partial, struct storm_report *report)
{
    storm_view_status(partial->view, report);
}

/* ---- The end ---- */

static void tell_quiet(void *context)
{
    struct partial *partial = context;

    partial->quiet(partial->quiet_context);
}

/* The host may destroy it, so it is told from a timer. */
static void copies_are_flushed(struct join *work)
{
    storm_timer_start(CONTAINER(work, struct partial, work)->quiet_timer, 0);
}

static void work_has_ended(struct join *work)
{
    join_begin(work, copies_are_flushed);
    partial_copies_flush(CONTAINER(work, struct partial, work), work);
    join_end(work, 0);
}

/* It has just read what was written in place. */
static void view_is_quiet(void *partial)
{
    requests_take_update(partial);
    work_end(partial);
}

void partial_quiesce(struct partial *partial, storm_callback_fn *done,
                     void *context)
{
    partial->is_closing = true;
    partial->quiet = done;
    partial->quiet_context = context;
    storm_view_quiesce(partial->view, view_is_quiet, partial);
}

/* ---- Life ---- */

int partial_create(struct storm_stage *stage, const struct partial_host *host,
                   struct partial **made, struct storm_error *error)
{
    static const struct storm_observer observer = {
        .size = sizeof observer,
        .review = review,
        .changed = changed,
        .updated = updated,
        .claimed = claimed,
        .reindexed = reindexed,
    };
    struct partial *partial = storm_allocate(sizeof *partial);

    *partial = (struct partial){
        .host = *host,
        .original = storm_stage_below(stage),
        .view = storm_view_create(stage, &observer, partial),
        .pace.rate = host->rebuild_rate,
    };
    if (choice_new(stage, partial->view, &partial->choice, error) < 0) {
        storm_view_destroy(partial->view);
        free(partial);
        return -error->code;
    }
    partial->sentinels = sentinels_new(partial);
    partial->update_timer = storm_timer_new(take_update, partial);
    partial->waiters_timer = storm_timer_new(waiters_review, partial);
    partial->quiet_timer = storm_timer_new(tell_quiet, partial);
    range_lock_init(&partial->lock);
    STAILQ_INIT(&partial->landed);
    TAILQ_INIT(&partial->waiters);
    join_begin(&partial->work, work_has_ended);
    *made = partial;
    return 0;
}

void partial_add_copy(struct partial *partial, size_t index,
                      struct storm_disk *leg)
{
    partial_copy_init(&partial->copies[index], partial, index, leg,
                      sweep_continue);
}

void partial_destroy(struct partial *partial)
{
    EACH_COPY(copy, partial)
        partial_copy_clear(copy);
    spans_clear(&partial->claimed);
    storm_timer_free(partial->update_timer);
    storm_timer_free(partial->waiters_timer);
    storm_timer_free(partial->quiet_timer);
    sentinels_free(partial->sentinels);
    choice_free(partial->choice);
    storm_view_destroy(partial->view);
    free(partial);
}
