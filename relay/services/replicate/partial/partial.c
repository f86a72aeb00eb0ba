#include "partial.h"

#include <errno.h>
#include <stdlib.h>

#include "copy.h"
#include "kinship.h"
#include "requests.h"
#include "sentinels.h"
#include "sweep.h"

static void miss_everything(struct partial_copy *copy)
{
    partial_copy_miss(copy, (struct span){0, copy->partial->size});
}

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
        miss_everything(copy);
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

/* ---- Opening ---- */

struct opening {
    struct partial *partial;
    uint32_t known, whole;
    partial_done_fn *done;
    void *context;
    struct join tests;
    struct storm_error error;
};

static void opened(struct join *tests)
{
    struct opening *opening = CONTAINER(tests, struct opening, tests);
    struct partial *partial = opening->partial;

    opening->done(opening->context,
                  opening->error.code ? &opening->error : NULL);
    free(opening);
    work_end(partial);
}

/* A copy that was not whole may have missed the guest's own mkfs. It is kept
 * when it joins, but is no reason to stop unless the original is blank. */
static void first_test_is_done(void *context, struct partial_copy *copy,
                               const struct kinship *kinship)
{
    struct opening *opening = context;

    if (kinship->doubt.code &&
        (opening->whole & 1u << copy->index || kinship->original_is_blank))
        opening->error = kinship->doubt;
    join_end(&opening->tests, 0);
}

static void index_original(void *context)
{
    struct opening *opening = context;

    storm_view_open(opening->partial->view, &opening->error);
}

static void original_is_indexed(void *context)
{
    struct opening *opening = context;

    join_begin(&opening->tests, opened);
    EACH_COPY(copy, opening->partial) {
        if (opening->known & 1u << copy->index) {
            opening->tests.pending++;
            kinship_test(copy, first_test_is_done, opening);
        }
    }
    join_end(&opening->tests, 0);
}

void partial_open(struct partial *partial, uint64_t size, uint32_t known,
                  uint32_t whole, partial_done_fn *done, void *context)
{
    struct opening *opening = storm_allocate(sizeof *opening);

    *opening =
        (struct opening){partial, known, whole, done, .context = context};
    partial->size = size;
    EACH_COPY(copy, partial)
        miss_everything(copy);
    work_begin(partial);
    storm_work(index_original, original_is_indexed, opening);
}

void partial_start(struct partial *partial)
{
    storm_view_start(partial->view);
    sentinels_start(partial->sentinels);
}

/* ---- Copies that come and go ---- */

static void go_live(struct partial_copy *copy, const char *reason)
{
    copy->phase = COPY_LIVE;
    copy->is_kin = true;
    copy->is_held = false;
    copy->total = 0;
    storm_timer_start(copy->sweep_timer, 0);
    partial_copy_set(copy, PARTIAL_REBUILDING, reason);
}

static void keep(struct partial_copy *copy, const char *why)
{
    struct storm_error reason;

    storm_fail(&reason, ESTALE,
               PARTIAL_KEPT "%s; rebuild the copy to overwrite it", why);
    partial_copy_fail(copy, reason.message);
}

static void admit(struct partial_copy *copy, const struct kinship *kinship)
{
    struct partial *partial = copy->partial;
    const char *reason = copy->is_kin ? "it was away" : "the relay has started";

    if (!copy->is_kin)
        copy->is_precious = kinship->copy_has_filesystem;
    if (kinship->failure.code) {
        partial_copy_fail(copy, kinship->failure.message);
    } else if (partial->is_lost) {
        keep(copy, "the original is lost");
    } else if (kinship->doubt.code && !copy->is_kin) {
        keep(copy, kinship->doubt.message);
    } else if (copy->is_precious &&
               storm_view_condition(partial->view) == STORM_VIEW_DAMAGED) {
        keep(copy, "the original's file system is damaged");
    } else {
        if (kinship->copy_lacks_filesystem)
            miss_everything(copy);
        go_live(copy, reason);
    }
}

static void vet(struct partial_copy *copy);

static void copy_is_vetted(void *context, struct partial_copy *copy,
                           const struct kinship *kinship)
{
    copy->is_vetting = false;
    if (copy->phase != COPY_JOINING || copy->partial->is_closing)
        return;
    if (copy->vetted_failures == copy->failures)
        admit(copy, kinship);
    else
        vet(copy);
}

static void vet(struct partial_copy *copy)
{
    copy->is_vetting = true;
    copy->vetted_failures = copy->failures;
    kinship_test(copy, copy_is_vetted, NULL);
}

void partial_copy_joined(struct partial *partial, size_t index, bool overwrite)
{
    struct partial_copy *copy = &partial->copies[index];

    if (partial->is_closing)
        return;
    if (overwrite && !partial->is_lost) {
        copy->is_precious = false;
        miss_everything(copy);
        go_live(copy, "it is made anew");
    } else if (copy->phase == COPY_OUT) {
        copy->phase = COPY_JOINING;
        if (!copy->is_vetting)
            vet(copy);
    }
}

void partial_copy_left(struct partial *partial, size_t index, const char *why)
{
    partial_copy_fail(&partial->copies[index], why);
}

/* ---- Serving ---- */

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
    uint64_t left = spans_bytes(&copy->missed);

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
    partial->quiet_timer = storm_timer_new(tell_quiet, partial);
    range_lock_init(&partial->lock);
    STAILQ_INIT(&partial->landed);
    STAILQ_INIT(&partial->waiters);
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
    storm_timer_free(partial->quiet_timer);
    sentinels_free(partial->sentinels);
    choice_free(partial->choice);
    storm_view_destroy(partial->view);
    free(partial);
}
