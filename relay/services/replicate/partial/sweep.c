#include "sweep.h"

#include <errno.h>
#include <stdlib.h>

#include "chunk.h"
#include "copy.h"
#include "sentinels.h"

#define CHUNK_BYTES MIB
#define INDEXING_MS 50
#define RETRY_MS 1000

struct sweep {
    struct partial_copy *copy;
    struct range_claim claim;
    struct chunk chunk;
    uint8_t *theirs; /* What the copy holds of the chunk. */
    uint64_t failures;
    struct join step;
    struct waiter waiter;
};

static struct sweep *sweep_of(struct join *step)
{
    return CONTAINER(step, struct sweep, step);
}

static void begin(struct partial_copy *copy, struct span span,
                  void (*granted)(struct range_claim *))
{
    struct sweep *sweep = storm_allocate(sizeof *sweep);

    *sweep = (struct sweep){
        copy,
        {span.offset, span.end - span.offset, .is_shared = true,
         .granted = granted},
        .failures = copy->failures,
    };
    copy->is_sweeping = true;
    work_begin(copy->partial);
    range_acquire(&copy->partial->lock, &sweep->claim);
}

static void end(struct sweep *sweep, uint64_t rest)
{
    struct partial_copy *copy = sweep->copy;

    if (sweep->claim.is_granted)
        range_release(&copy->partial->lock, &sweep->claim);
    chunk_clear(&sweep->chunk);
    free(sweep->theirs);
    free(sweep);
    copy->is_sweeping = false;
    storm_timer_start(copy->sweep_timer, rest);
    work_end(copy->partial);
}

/* Says, once, why a rebuild makes no progress. */
static void hold(struct partial_copy *copy, const char *reason)
{
    if (copy->phase != COPY_LIVE || copy->is_whole || copy->is_held)
        return;
    copy->is_held = true;
    partial_copy_set(copy, PARTIAL_REBUILDING, reason);
}

static void resume(struct partial_copy *copy)
{
    if (!spans_are_empty(&copy->unread))
        return;
    if (copy->is_held && copy->phase == COPY_LIVE)
        partial_copy_set(copy, PARTIAL_REBUILDING, "the rebuild goes on");
    copy->is_held = false;
}

/* A commit that is not in the view must not reach the copy: its content would
 * not. */
static bool is_view_current(const struct partial *partial)
{
    return !is_indexing(partial) &&
           storm_view_condition(partial->view) != STORM_VIEW_UNSURE;
}

/* ---- One chunk ---- */

static void put_back(struct sweep *sweep)
{
    for (size_t i = 0; i < sweep->chunk.count; i++)
        partial_copy_miss(sweep->copy, sweep->chunk.pieces[i]);
    end(sweep, RETRY_MS);
}

/* A bad block must not keep the rest of a failing disk from being copied. */
static void put_aside(struct sweep *sweep)
{
    for (size_t i = 0; i < sweep->chunk.count; i++)
        spans_add(&sweep->copy->unread, sweep->chunk.pieces[i]);
    hold(sweep->copy, "a read of the original failed");
    end(sweep, RETRY_MS);
}

static void chunk_is_done(struct join *step)
{
    resume(sweep_of(step)->copy);
    end(sweep_of(step), 0);
}

static void write_run(void *context, struct span span, uint8_t *data)
{
    struct sweep *sweep = context;
    uint64_t length = span.end - span.offset;

    sweep->copy->repaired += length;
    partial_copy_submit(sweep->copy,
                        storm_io_new(STORM_WRITE, span.offset, length, data),
                        &sweep->step);
}

static void repair(struct waiter *waiter)
{
    struct sweep *sweep = CONTAINER(waiter, struct sweep, waiter);

    if (waiter->err) {
        put_back(sweep);
        return;
    }
    join_begin(&sweep->step, chunk_is_done);
    chunk_visit(&sweep->chunk, sweep->theirs, write_run, sweep);
    join_end(&sweep->step, 0);
}

static void chunk_is_genuine(struct join *step)
{
    struct sweep *sweep = sweep_of(step);
    struct partial *partial = sweep->copy->partial;

    if (step->err) {
        put_back(sweep);
        return;
    }
    partial_copies_demote(partial, "a write to the original failed");
    after_demotions(partial, &sweep->waiter, NULL, repair);
}

static void chunk_is_read(struct join *step)
{
    struct sweep *sweep = sweep_of(step);

    if (step->err && sweep->failures == sweep->copy->failures) {
        put_aside(sweep);
    } else if (step->err) {
        put_back(sweep);
    } else if (!memcmp(sweep->chunk.data, sweep->theirs, sweep->chunk.bytes)) {
        chunk_is_done(step);
    } else {
        join_begin(step, chunk_is_genuine);
        sentinels_check(sweep->copy->partial->sentinels, NULL, step);
        join_end(step, 0);
    }
}

/* What is wanted may have changed while the range was being claimed. */
static void range_is_still(struct range_claim *claim)
{
    struct sweep *sweep = CONTAINER(claim, struct sweep, claim);
    struct partial_copy *copy = sweep->copy;
    struct partial *partial = copy->partial;
    struct span rest = {claim->offset, claim->offset + claim->length};

    if (is_view_current(partial))
        rest.offset =
            chunk_fill(&sweep->chunk, partial->choice, rest, CHUNK_BYTES);
    partial_copy_miss(copy, rest);
    if (!sweep->chunk.count) {
        end(sweep, 0);
        return;
    }
    pace_spend(&partial->pace, storm_now(), sweep->chunk.bytes);
    join_begin(&sweep->step, chunk_is_read);
    chunk_read(&sweep->chunk, partial, NULL, &sweep->step);
    sweep->theirs = chunk_read_copy(&sweep->chunk, copy, &sweep->step);
    join_end(&sweep->step, 0);
}

static void sweep_next(struct partial_copy *copy)
{
    struct chunk trial = {0};

    spans_take(&copy->missed,
               chunk_fill(&trial, copy->partial->choice,
                          spans_first(&copy->missed), CHUNK_BYTES));
    if (trial.count)
        begin(copy, chunk_span(&trial), range_is_still);
    else
        storm_timer_start(copy->sweep_timer, 0);
}

/* ---- The end ---- */

static void copy_is_flushed(struct join *step)
{
    struct sweep *sweep = sweep_of(step);
    struct partial_copy *copy = sweep->copy;

    if (sweep->failures == copy->failures && spans_are_empty(&copy->missed) &&
        !is_indexing(copy->partial) && !copy->partial->is_lost) {
        copy->has_doubts = copy->is_held = false;
        copy->is_precious = true;
        if (!copy->is_whole)
            partial_copy_set(copy, PARTIAL_IN_SYNC, "");
    }
    end(sweep, 0);
}

/* The sweep has left out blocks that are in the journal, perhaps by a commit
 * that was still on its way. */
static void writes_have_ended(struct range_claim *claim)
{
    struct sweep *sweep = CONTAINER(claim, struct sweep, claim);

    range_release(&sweep->copy->partial->lock, claim);
    join_begin(&sweep->step, copy_is_flushed);
    partial_copy_submit(sweep->copy, storm_io_new(STORM_FLUSH, 0, 0, NULL),
                        &sweep->step);
    join_end(&sweep->step, 0);
}

void sweep_continue(void *context)
{
    struct partial_copy *copy = context;
    struct partial *partial = copy->partial;

    if (copy->is_sweeping || copy->phase != COPY_LIVE || !copy->has_doubts ||
        partial->is_closing || partial->is_lost)
        return;

    enum storm_condition condition = storm_view_condition(partial->view);
    uint64_t delay = pace_delay(&partial->pace, storm_now());

    if (spans_are_empty(&copy->missed))
        spans_move(&copy->missed, &copy->unread);
    if (condition == STORM_VIEW_INDEXING) {
        storm_timer_start(copy->sweep_timer, INDEXING_MS);
    } else if (condition == STORM_VIEW_UNSURE) {
        hold(copy, "a commit was cut off, and the guest has yet to send it "
                   "again or to mount anew");
        storm_timer_start(copy->sweep_timer, INDEXING_MS);
    } else if (condition == STORM_VIEW_DAMAGED && copy->is_precious) {
        hold(copy, PARTIAL_KEPT "the original's file system is damaged");
        storm_timer_start(copy->sweep_timer, RETRY_MS);
    } else if (spans_are_empty(&copy->missed)) {
        begin(copy, (struct span){0, partial->size}, writes_have_ended);
    } else if (delay) {
        storm_timer_start(copy->sweep_timer, delay);
    } else {
        sweep_next(copy);
    }
}
