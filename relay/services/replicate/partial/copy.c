#include "copy.h"

#include <errno.h>
#include <stdlib.h>

#define TOO_SLOW "it did not answer in time"
/* How soon a waiting request is found to have been aborted. */
#define REVIEW_MS 100

/* ---- Its state ---- */

static void state_is_recorded(void *partial)
{
    work_end(partial);
}

static void wake(struct partial *partial, struct waiter *waiter, int err)
{
    TAILQ_REMOVE(&partial->waiters, waiter, link);
    waiter->err = err;
    waiter->resume(waiter);
}

static void demotion_is_recorded(void *context)
{
    struct partial *partial = context;
    struct waiter *waiter;

    partial->demotions--;
    while (!partial->demotions && (waiter = TAILQ_FIRST(&partial->waiters)))
        wake(partial, waiter, 0);
    work_end(partial);
}

void waiters_review(void *context)
{
    struct partial *partial = context;

    /* One that is woken may wait again, but wakes no other. */
    for (struct waiter *waiter = TAILQ_FIRST(&partial->waiters), *next; waiter;
         waiter = next) {
        next = TAILQ_NEXT(waiter, link);
        if (waiter->io && storm_io_is_aborted(waiter->io))
            wake(partial, waiter, -ECANCELED);
        else if (storm_now() >= waiter->deadline)
            wake(partial, waiter, -ETIMEDOUT);
    }
    if (!TAILQ_EMPTY(&partial->waiters))
        storm_timer_start(partial->waiters_timer, REVIEW_MS);
}

void after_demotions(struct partial *partial, struct waiter *waiter,
                     const struct storm_io *io,
                     void (*resume)(struct waiter *waiter))
{
    *waiter = (struct waiter){
        resume, io, .deadline = storm_now() + partial->host.patience_ms};
    if (!partial->demotions) {
        resume(waiter);
        return;
    }
    if (TAILQ_EMPTY(&partial->waiters))
        storm_timer_start(partial->waiters_timer, REVIEW_MS);
    TAILQ_INSERT_TAIL(&partial->waiters, waiter, link);
}

void partial_copy_set(struct partial_copy *copy, enum partial_state state,
                      const char *reason)
{
    struct partial *partial = copy->partial;
    bool is_demotion = copy->is_whole && state != PARTIAL_IN_SYNC;

    copy->is_whole = state == PARTIAL_IN_SYNC;
    partial->demotions += is_demotion;
    work_begin(partial);
    partial->host.set_state(
        partial->host.context, copy->index, state, reason,
        is_demotion ? demotion_is_recorded : state_is_recorded, partial);
}

void partial_copies_demote(struct partial *partial, const char *reason)
{
    EACH_COPY(copy, partial)
        if (copy->is_whole && copy->has_doubts)
            partial_copy_set(copy, PARTIAL_REBUILDING, reason);
}

static void take_out(struct partial_copy *copy, enum partial_state state,
                     const char *reason)
{
    if (copy->phase == COPY_OUT)
        return;
    copy->phase = COPY_OUT;
    copy->failures++;
    copy->has_doubts = true;
    spans_move(&copy->missed, &copy->unflushed);
    spans_move(&copy->missed, &copy->flushing);
    trail_lose_cache(&copy->trail);
    storm_leg_reset(copy->leg, reason);
    partial_copy_set(copy, state, reason);
}

void partial_copy_fail(struct partial_copy *copy, const char *reason)
{
    take_out(copy, PARTIAL_FAILED, reason);
}

void partial_copy_bar(struct partial_copy *copy, const char *reason)
{
    take_out(copy, PARTIAL_BARRED, reason);
}

void partial_copy_miss(struct partial_copy *copy, struct span span)
{
    struct partial *partial = copy->partial;

    span.end = MIN(span.end, partial->size);
    if (span.offset >= span.end)
        return;
    spans_add(&copy->missed, span);
    if (!copy->has_doubts) {
        copy->total = 0;
        storm_timer_start(copy->sweep_timer, 0);
    }
    copy->has_doubts = true;
}

void partial_copy_miss_all(struct partial_copy *copy)
{
    spans_clear(&copy->unread);
    partial_copy_miss(copy, (struct span){0, copy->partial->size});
}

void partial_copies_miss(struct partial *partial, const struct spans *spans)
{
    EACH_COPY(copy, partial)
        EACH_SPAN(span, spans)
            partial_copy_miss(copy, *span);
}

/* ---- Deadlines ---- */

static void check_deadlines(void *context)
{
    struct partial_copy *copy = context;
    const struct deadline *first = TAILQ_FIRST(&copy->deadlines);

    if (first && first->time > storm_now())
        storm_timer_start(copy->patience, first->time - storm_now());
    else if (first && copy->phase == COPY_OUT)
        storm_leg_reset(copy->leg, TOO_SLOW);
    else if (first)
        partial_copy_fail(copy, TOO_SLOW);
}

void deadline_begin(struct partial_copy *copy, struct deadline *deadline,
                    uint64_t milliseconds)
{
    struct deadline *earlier = TAILQ_LAST(&copy->deadlines, deadlines);

    deadline->time = storm_now() + milliseconds;
    while (earlier && earlier->time > deadline->time)
        earlier = TAILQ_PREV(earlier, deadlines, link);
    if (earlier) {
        TAILQ_INSERT_AFTER(&copy->deadlines, earlier, deadline, link);
    } else {
        TAILQ_INSERT_HEAD(&copy->deadlines, deadline, link);
        storm_timer_start(copy->patience, milliseconds);
    }
}

void deadline_end(struct partial_copy *copy, struct deadline *deadline)
{
    TAILQ_REMOVE(&copy->deadlines, deadline, link);
}

/* ---- Its requests ---- */

struct errand {
    struct partial_copy *copy;
    struct join *join;
    struct deadline deadline;
    uint64_t failures;
    bool ends_flushing;
};

static void fail_with(struct partial_copy *copy, const struct storm_io *io,
                      int err)
{
    struct storm_error why;

    if (err == -ENOSPC)
        storm_fail(&why, -err, "it is full");
    else
        storm_fail(&why, -err, "a %s failed: %s",
                   io->op == STORM_READ    ? "read"
                   : io->op == STORM_FLUSH ? "flush"
                                           : "write",
                   strerror(-err));
    partial_copy_fail(copy, why.message);
}

static void errand_is_back(void *context, struct storm_io *io, int err)
{
    struct errand *errand = context;
    struct partial_copy *copy = errand->copy;
    struct join *join = errand->join;

    deadline_end(copy, &errand->deadline);
    /* A discard is only a hint. */
    if (err < 0 && io->op != STORM_DISCARD &&
        errand->failures == copy->failures)
        fail_with(copy, io, err);

    bool is_done = errand->failures == copy->failures;

    if (is_done)
        trail_landed(&copy->trail, io);
    if (io->op == STORM_WRITE && !is_done)
        partial_copy_miss(copy, span_of(io));
    else if (io->op == STORM_WRITE && !(io->flags & STORM_FUA))
        spans_add(&copy->unflushed, span_of(io));
    if (errand->ends_flushing) {
        spans_clear(&copy->flushing);
        copy->is_flushing = false;
    }
    free(errand);
    join_io_is_back(join, io, io->op == STORM_READ && !is_done ? -EIO : 0);
}

void partial_copy_submit(struct partial_copy *copy, struct storm_io *io,
                         struct join *join)
{
    join->pending++;
    if (copy->phase != COPY_LIVE) {
        if (io->op == STORM_WRITE)
            partial_copy_miss(copy, span_of(io));
        join_io_is_back(join, io, io->op == STORM_READ ? -EIO : 0);
        return;
    }

    struct errand *errand = storm_allocate(sizeof *errand);

    *errand = (struct errand){copy, join, .failures = copy->failures};
    if (io->op == STORM_FLUSH && !copy->is_flushing) {
        errand->ends_flushing = copy->is_flushing = true;
        copy->flushing = copy->unflushed;
        copy->unflushed = (struct spans){0};
    }
    trail_sending(&copy->trail, io);
    deadline_begin(copy, &errand->deadline, copy->partial->host.timeout_ms);
    storm_io_submit(copy->leg, io, errand_is_back, errand);
}

void partial_copies_flush(struct partial *partial, struct join *join)
{
    EACH_COPY(copy, partial)
        partial_copy_submit(copy, storm_io_new(STORM_FLUSH, 0, 0, NULL), join);
}

/* ---- Life ---- */

void partial_copy_init(struct partial_copy *copy, struct partial *partial,
                       size_t index, struct storm_disk *leg,
                       storm_callback_fn *sweep)
{
    *copy = (struct partial_copy){
        partial,
        index,
        leg,
        .has_doubts = true,
        .patience = storm_timer_new(check_deadlines, copy),
        .sweep_timer = storm_timer_new(sweep, copy),
    };
    TAILQ_INIT(&copy->deadlines);
}

void partial_copy_clear(struct partial_copy *copy)
{
    spans_clear(&copy->missed);
    spans_clear(&copy->unread);
    spans_clear(&copy->unflushed);
    spans_clear(&copy->flushing);
    storm_timer_free(copy->patience);
    storm_timer_free(copy->sweep_timer);
}
