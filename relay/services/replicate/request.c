#include "request.h"

#include <errno.h>
#include <stdlib.h>

/* How soon a held request is found to have been aborted. */
#define REVIEW_MS 100

struct request *request_new(struct volume *volume, struct storm_io *io)
{
    struct request *request = storm_allocate(sizeof *request);

    *request = (struct request){
        .volume = volume,
        .io = io,
        /* It must outlast a copy that hangs. */
        .deadline =
            storm_now() + MAX(volume->run->patience_ms, 2 * volume->timeout_ms),
    };
    volume->open_requests++;
    return request;
}

void request_hold(struct request *request, request_step_fn *step)
{
    request->step = step;
    request->is_held = true;
    request->round = request->volume->round;
    TAILQ_INSERT_TAIL(&request->volume->held, request, link);
    volume_wake(request->volume, REVIEW_MS);
}

void request_resume(struct request *request)
{
    if (request->is_held)
        TAILQ_REMOVE(&request->volume->held, request, link);
    request->is_held = false;
}

static void granted(struct range_claim *claim)
{
    struct request *request = CONTAINER(claim, struct request, claim);

    request_resume(request);
    request->when_locked(request);
}

static void await_lock(struct request *request)
{
    request_hold(request, await_lock);
}

void request_lock(struct request *request, request_step_fn *step)
{
    request->claim = (struct range_claim){
        .offset = request->io->offset,
        .length = request->io->length,
        .is_shared = request->io->op == STORM_READ,
        .granted = granted,
    };
    request->has_claim = true;
    request->when_locked = step;
    await_lock(request);
    range_acquire(&request->volume->lock, &request->claim);
}

void request_unlock(struct request *request)
{
    if (request->has_claim) {
        request->has_claim = false;
        range_release(&request->volume->lock, &request->claim);
    }
}

void request_end(struct request *request, int err)
{
    struct volume *volume = request->volume;

    request_resume(request);
    if (request->is_own)
        storm_io_free(request->io);
    else
        storm_io_complete(request->io, err);
    request_unlock(request);
    free(request);
    volume->open_requests--;
    if (volume->phase == PHASE_STOPPING)
        volume_wake(volume, 0);
}

void request_note(struct request *request, struct copy *copy, int err)
{
    request->answers[copy->index] = (struct answer){
        .epoch = err == -ENOTCONN ? 0 : copy->epoch,
        .err = err,
    };
    request->open_parts--;
}

static uint32_t answered(const struct request *request, bool has_failed)
{
    uint32_t set = 0;

    EACH_COPY(copy, request->volume, (1u << RECORD_COPIES) - 1) {
        const struct answer *answer = &request->answers[copy->index];

        if (answer->epoch == copy->epoch && (answer->err < 0) == has_failed)
            set |= COPY_BIT(copy);
    }
    return set;
}

uint32_t request_done_by(const struct request *request)
{
    return answered(request, false);
}

uint32_t request_failed_by(const struct request *request)
{
    return answered(request, true);
}

int request_error(const struct request *request, uint32_t set)
{
    return request->answers[__builtin_ctz(set)].err;
}

static int reason_to_cancel(const struct request *request)
{
    if (storm_io_is_aborted(request->io) ||
        request->volume->phase == PHASE_STOPPING)
        return -ECANCELED;
    return storm_now() >= request->deadline ? -ETIMEDOUT : 0;
}

void requests_advance(struct volume *volume)
{
    struct request *request;

    /* A step may take any other request from the list, or put it back. */
    volume->round++;
    while ((request = TAILQ_FIRST(&volume->held)) &&
           request->round != volume->round) {
        int err = reason_to_cancel(request);

        request_resume(request);
        if (err == 0) {
            request->step(request);
            continue;
        }
        if (request->give_up)
            request->give_up(request);
        request_end(request, err);
    }
}
