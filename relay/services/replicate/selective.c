#include "selective.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "copies.h"
#include "ledger.h"

#define REPLICAS (~UINT32_C(1))

struct waiter {
    uint64_t ticket;
    storm_callback_fn *done;
    void *context;
    STAILQ_ENTRY(waiter) link;
};

static void await_commit(struct selective *selective, uint64_t ticket,
                         storm_callback_fn *done, void *context)
{
    struct waiter *waiter = storm_allocate(sizeof *waiter);

    *waiter = (struct waiter){ticket, done, context, {0}};
    STAILQ_INSERT_TAIL(&selective->waiters, waiter, link);
    volume_wake(selective->volume, 0);
}

/* ---- What partial/ tells ---- */

static void set_state(void *context, size_t index, enum partial_state state,
                      const char *reason, storm_callback_fn *done,
                      void *done_context)
{
    struct selective *selective = context;
    struct volume *volume = selective->volume;
    struct copy *copy = &volume->copies[index];
    bool is_there = selective->joined[index] == copy->epoch;

    if (state == PARTIAL_FAILED || state == PARTIAL_BARRED) {
        copy->is_barred |= is_there && state == PARTIAL_BARRED;
        selective->joined[index] = 0;
        copy->has_news = strcmp(copy->reason, reason);
        copy_explain(copy, "%s", reason);
        if (is_there)
            copy_drop(copy, reason);
    } else if (is_there) {
        copy->is_on_trial = false;
        copy_explain(copy, "%s", reason);
        copy->is_whole = state == PARTIAL_IN_SYNC;
        if (copy->is_whole)
            grains_clear(&copy->missed);
        copy->ticket = ledger_commit(volume);
    }
    if (done)
        await_commit(selective, copy->ticket, done, done_context);
    volume_wake(volume, 0);
}

static void lost_original(void *context, const char *reason)
{
    struct volume *volume = ((struct selective *)context)->volume;
    struct copy *original = &volume->copies[0];

    original->state = COPY_BEHIND;
    grains_add(&original->missed, 0, volume->size);
    copy_explain(original, "%s", reason);
    snprintf(volume->halted, sizeof volume->halted, "%s", reason);
    original->ticket = ledger_commit(volume);
    volume_wake(volume, 0);
}

int selective_create(struct selective *selective, struct volume *volume,
                     struct storm_error *error)
{
    struct partial_host host = {
        .context = selective,
        .timeout_ms = volume->timeout_ms,
        .patience_ms = MAX(volume->run->patience_ms, 2 * volume->timeout_ms),
        .rebuild_rate = volume->run->purpose == STORM_TO_FORMAT
                            ? UINT64_MAX
                            : volume->pace.rate,
        .set_state = set_state,
        .lost_original = lost_original,
    };

    *selective = (struct selective){.volume = volume};
    STAILQ_INIT(&selective->waiters);
    if (partial_create(volume->stage, &host, &selective->partial, error) < 0)
        return -error->code;
    EACH_COPY(copy, volume, REPLICAS)
        partial_add_copy(selective->partial, copy->index, copy->disk);
    return 0;
}

void selective_destroy(struct selective *selective)
{
    struct waiter *waiter;

    while ((waiter = STAILQ_FIRST(&selective->waiters))) {
        STAILQ_REMOVE_HEAD(&selective->waiters, link);
        free(waiter);
    }
    if (selective->partial)
        partial_destroy(selective->partial);
}

/* ---- Opening ---- */

static void start(void *context)
{
    struct selective *selective = context;

    if (selective->volume->phase != PHASE_CHECKING)
        return;
    selective->is_started = true;
    partial_start(selective->partial);
    selective->opened(selective->context, NULL);
}

/* No write is recorded from now on, so neither intent nor landmarks hold. */
static void indexed(void *context, const struct storm_error *error)
{
    struct selective *selective = context;
    struct volume *volume = selective->volume;

    if (volume->phase != PHASE_CHECKING)
        return;
    if (error) {
        selective->opened(selective->context, error);
        return;
    }
    EACH_COPY(copy, volume, REPLICAS) {
        if (copy->state == COPY_OUTSIDE)
            continue;
        if (!copy->is_partial)
            grains_add(&copy->missed, 0, volume->size);
        copy->state = COPY_BEHIND;
        copy->is_partial = true;
        copy->is_whole = false;
    }
    grains_clear(&volume->unreconciled);
    volume->record->intent = (struct regions){0};
    volume->record->landmark_count = 0;
    await_commit(selective, ledger_commit(volume), start, selective);
}

void selective_open(struct selective *selective, outcome_fn *done,
                    void *context)
{
    struct volume *volume = selective->volume;
    uint32_t known = 0, whole = 0;

    selective->opened = done;
    selective->context = context;
    EACH_COPY(copy, volume, volume_copies(volume, COPY_BEHIND)) {
        if (copy->is_partial && !copy_misses_all(copy) && !copy->is_retired &&
            copy_is_connected(copy)) {
            known |= COPY_BIT(copy);
            whole |= copy->is_whole ? COPY_BIT(copy) : 0;
        }
    }
    partial_open(selective->partial, volume->size, known, whole, indexed,
                 selective);
}

/* ---- Serving ---- */

void selective_submit(struct selective *selective, struct storm_io *io)
{
    struct volume *volume = selective->volume;

    if (*volume->halted)
        storm_io_complete(io, -EIO);
    else if (selective->is_started)
        partial_submit(selective->partial, io);
    else
        storm_io_forward(volume->copies[0].disk, io);
}

static void follow(struct selective *selective, struct copy *copy)
{
    uint64_t *joined = &selective->joined[copy->index];

    if (copy->state != COPY_REBUILDING) {
        if (*joined) {
            *joined = 0;
            partial_copy_left(selective->partial, copy->index, copy->reason);
        }
    } else if (*joined != copy->epoch &&
               selective->volume->phase < PHASE_STOPPING) {
        copy->is_on_trial = !*joined;
        *joined = copy->epoch;
        partial_copy_joined(selective->partial, copy->index,
                            copy_misses_all(copy));
    }
}

/* A stop does not wait for witnesses that are away: no request depends on it.
 */
static bool is_over(const struct volume *volume, const struct waiter *waiter)
{
    return ledger_is_durable(volume, waiter->ticket) ||
           (volume->phase == PHASE_STOPPING && !volume_is_live(volume));
}

void selective_advance(struct selective *selective)
{
    struct volume *volume = selective->volume;
    struct waiter *waiter;

    if (selective->is_started) {
        EACH_COPY(copy, volume, REPLICAS) {
            if (copy->disk)
                follow(selective, copy);
        }
    }
    while ((waiter = STAILQ_FIRST(&selective->waiters)) &&
           is_over(volume, waiter)) {
        STAILQ_REMOVE_HEAD(&selective->waiters, link);
        waiter->done(waiter->context);
        free(waiter);
    }
}
