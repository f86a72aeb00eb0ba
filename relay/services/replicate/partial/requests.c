#include "requests.h"

#include <errno.h>
#include <stdlib.h>

#include "arrears.h"
#include "copy.h"
#include "sentinels.h"

/* Without io, it only holds a place in the queue. */
struct request {
    struct partial *partial;
    struct storm_io *io;
    struct waiter *turn;
    int err;

    struct spans wanted;
    bool is_deferred; /* To the sweep, since the view could not tell. */
    /* What the view took in with it, or just before. */
    bool is_commit, is_reindexed;
    struct spans claimed;

    struct range_claim claim;
    struct join step;
    struct waiter waiter;
    STAILQ_ENTRY(request) link;
};

static struct request *request_new(struct partial *partial, struct storm_io *io)
{
    struct request *request = storm_allocate(sizeof *request);

    *request = (struct request){.partial = partial, .io = io};
    work_begin(partial);
    return request;
}

static struct request *request_of(struct join *step)
{
    return CONTAINER(step, struct request, step);
}

static void answer(struct waiter *waiter)
{
    struct request *request = CONTAINER(waiter, struct request, waiter);
    struct partial *partial = request->partial;

    request->err = request->err ?: waiter->err;
    if (request->claim.granted)
        range_release(&partial->lock, &request->claim);
    if (request->io)
        storm_io_complete(request->io,
                          request->err == -ESTALE ? -EIO : request->err);
    if (request->turn)
        request->turn->resume(request->turn);
    spans_clear(&request->wanted);
    spans_clear(&request->claimed);
    free(request);
    work_end(partial);
}

static void finish(struct request *request)
{
    if (request->err)
        answer(&request->waiter);
    else
        after_demotions(request->partial, &request->waiter, request->io,
                        answer);
}

/* ---- To the copies ---- */

static void pump(struct partial *partial);

static void delivered(struct join *step)
{
    struct request *request = request_of(step);
    struct partial *partial = request->partial;

    if (partial->barrier == request)
        partial->barrier = NULL;
    finish(request);
    pump(partial);
}

static void send_to(struct partial_copy *copy, struct request *request)
{
    const struct storm_io *io = request->io;

    if (io->op == STORM_DISCARD) {
        if (storm_disk_geometry(copy->leg)->flags & STORM_CAN_DISCARD)
            partial_copy_submit(copy, storm_io_clone(io, false),
                                &request->step);
        return;
    }
    EACH_SPAN(span, &request->wanted) {
        uint8_t *data = (uint8_t *)io->data + (span->offset - io->offset);
        struct storm_io *part = storm_io_new(STORM_WRITE, span->offset,
                                             span->end - span->offset, data);

        part->flags = io->flags;
        part->io_class = io->io_class;
        partial_copy_submit(copy, part, &request->step);
    }
}

static void deliver(struct waiter *waiter)
{
    struct request *request = CONTAINER(waiter, struct request, waiter);
    struct partial *partial = request->partial;

    request->err = partial->is_lost ? -ESTALE : request->err ?: waiter->err;

    bool succeeds = request->io && !request->err;

    if (!succeeds || request->is_deferred)
        partial_copies_miss(partial, &request->wanted);
    if (succeeds)
        partial_copies_demote(partial, request->is_deferred
                                           ? "the volume is being indexed anew"
                                           : "a write to the original failed");
    if (succeeds && partial->demotions) {
        after_demotions(partial, waiter, request->io, deliver);
        return;
    }
    join_begin(&request->step, delivered);
    if (succeeds && !request->is_deferred)
        EACH_COPY(copy, partial)
            send_to(copy, request);
    join_end(&request->step, 0);
}

/* What waits behind a commit builds on it, and so fails with it if the original
 * is gone. An abort concerns the one request. */
static void arrears_are_settled(struct join *step)
{
    struct request *request = request_of(step), *later;

    request->err = request->err ?: step->err;
    if (step->err && step->err != -ECANCELED)
        STAILQ_FOREACH(later, &request->partial->landed, link)
            later->err = later->err ?: step->err;
    deliver(&request->waiter);
}

static void pump(struct partial *partial)
{
    struct request *request;

    if (partial->is_pumping)
        return;
    partial->is_pumping = true;
    while (!partial->barrier && (request = STAILQ_FIRST(&partial->landed))) {
        STAILQ_REMOVE_HEAD(&partial->landed, link);
        if (!request->is_commit) {
            deliver(&request->waiter);
            continue;
        }
        partial->barrier = request;
        join_begin(&request->step, arrears_are_settled);
        arrears_settle(partial, &request->claimed, request->is_reindexed,
                       request->io, &request->step);
        join_end(&request->step, 0);
    }
    partial->is_pumping = false;
}

/* The view takes a commit in just before it gives back the commit's write. */
static void enqueue(struct request *request)
{
    struct partial *partial = request->partial;

    request->is_commit = partial->is_updated;
    request->is_reindexed = partial->is_reindexed;
    request->claimed = partial->claimed;
    partial->is_updated = partial->is_reindexed = false;
    partial->claimed = (struct spans){0};
    STAILQ_INSERT_TAIL(&partial->landed, request, link);
    pump(partial);
}

void requests_take_update(struct partial *partial)
{
    if (partial->is_updated)
        enqueue(request_new(partial, NULL));
}

void after_commits(struct partial *partial, struct waiter *waiter,
                   void (*resume)(struct waiter *waiter))
{
    struct request *request = request_new(partial, NULL);

    waiter->resume = resume;
    request->turn = waiter;
    enqueue(request);
}

/* ---- To the original ---- */

static void classify(struct request *request)
{
    struct span all = span_of(request->io);

    request->is_deferred = is_indexing(request->partial);
    if (request->is_deferred)
        spans_add(&request->wanted, all);
    else if (request->io->op != STORM_DISCARD)
        for (struct span part = all; part.offset < all.end;
             part = (struct span){part.end, all.end})
            if (choice_wants(request->partial->choice, &part))
                spans_add(&request->wanted, part);
}

static void send_clone(struct request *request, storm_done_fn *done)
{
    struct storm_io *clone = storm_io_clone(request->io, false);

    storm_io_tie(clone, request->io);
    sentinels_sending(request->partial->sentinels, clone);
    storm_view_send(request->partial->view, clone, done, request);
}

static void take_clone_back(struct request *request, struct storm_io *clone,
                            int err)
{
    sentinels_landed(request->partial->sentinels, clone, err);
    storm_io_free(clone);
    request->err = err;
}

static void write_has_landed(void *context, struct storm_io *clone, int err)
{
    take_clone_back(context, clone, err);
    classify(context);
    enqueue(context);
}

static void write_is_allowed(struct join *step)
{
    struct request *request = request_of(step);

    request->err = step->err;
    if (request->err)
        finish(request);
    else
        send_clone(request, write_has_landed);
}

/* A guest that finds its volume blank may well format it. */
static void write_has_range(struct range_claim *claim)
{
    struct request *request = CONTAINER(claim, struct request, claim);
    struct partial *partial = request->partial;

    join_begin(&request->step, write_is_allowed);
    if (partial->is_lost || sentinels_object(partial->sentinels, request->io))
        sentinels_check(partial->sentinels, request->io, &request->step);
    join_end(&request->step, 0);
}

static void all_are_flushed(struct join *step)
{
    finish(request_of(step));
}

static void original_is_flushed(void *context, struct storm_io *clone, int err)
{
    struct request *request = context;

    take_clone_back(request, clone, err);
    join_end(&request->step, 0);
}

/* The copies have every write that was answered, so a flush need not queue. */
static void flush(struct request *request)
{
    join_begin(&request->step, all_are_flushed);
    partial_copies_flush(request->partial, &request->step);
    send_clone(request, original_is_flushed);
}

void requests_submit(struct partial *partial, struct storm_io *io)
{
    if (partial->is_lost) {
        storm_io_complete(io, -EIO);
    } else if (io->op == STORM_READ) {
        storm_io_forward(partial->original, io);
    } else if (io->op == STORM_FLUSH) {
        flush(request_new(partial, io));
    } else {
        struct request *request = request_new(partial, io);

        request->claim = (struct range_claim){io->offset, io->length,
                                              .granted = write_has_range};
        range_acquire(&partial->lock, &request->claim);
    }
}
