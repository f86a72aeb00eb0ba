#include "writes.h"

#include <errno.h>

#include "copies.h"
#include "ledger.h"
#include "marks.h"
#include "parts.h"
#include "request.h"

#define FLUSH_RETRY_MS 1000

static void spread(struct request *request);

/* ---- Answering ---- */

static void acknowledge(struct request *request)
{
    if (*request->volume->halted || !volume_drops_are_durable(request->volume))
        request_hold(request, acknowledge);
    else
        request_end(request, 0);
}

static void plant_landmarks(struct volume *volume)
{
    if (marks_are_due(volume) && marks_plant(volume))
        ledger_commit(volume);
}

static void end_counted_flush(struct request *request, bool is_done)
{
    struct volume *volume = request->volume;

    if (!request->is_counted)
        return;
    volume->flushes.is_open = false;
    if (is_done) {
        volume->flushes.done = volume->flushes.begun;
        grains_clear(&volume->written.flushing);
        grains_clear(&volume->mended.flushing);
        plant_landmarks(volume);
    } else {
        volume->flushes.retry_at = storm_now() + FLUSH_RETRY_MS;
    }
    if (volume->flushes.wanted >= volume->flushes.begun)
        volume_wake(volume, 0);
}

/* Until it has flushed this, a power cut would bring back what it held before.
 */
static void catch_up(struct copy *copy, const struct storm_io *io)
{
    if (grains_touch(&copy->missed, io->offset, io->length))
        copy->awaited_flush = copy->volume->flushes.begun + 1;
    grains_remove(&copy->missed, io->offset, io->length);
}

static void note_write(struct request *request, uint32_t done)
{
    struct volume *volume = request->volume;
    const struct storm_io *io = request->io;

    grains_remove(&volume->unreconciled, io->offset, io->length);
    EACH_COPY(copy, volume, ALL_COPIES) {
        if (done & COPY_BIT(copy))
            catch_up(copy, io);
        else if (copy->state != COPY_OUTSIDE)
            grains_add(&copy->missed, io->offset, io->length);
    }
    marks_offer(volume, io->offset, io->data, io->length);
    if (io->flags & STORM_FUA)
        plant_landmarks(volume);
    else
        grains_add(&volume->written.fresh, io->offset, io->length);
}

/* For a discard, and for a write that a copy may have done in part, or lost. */
static void note_unknown(struct request *request)
{
    const struct storm_io *io = request->io;

    copies_doubt(request->volume, io->offset, io->length);
}

static void give_up(struct request *request)
{
    if (request->io->op == STORM_FLUSH)
        end_counted_flush(request, false);
    else if (request->was_sent)
        note_unknown(request);
}

/* An erase that leaves a copy out has left the key's header there. */
static bool falls_short(struct volume *volume, uint32_t done)
{
    if (volume->run->purpose == STORM_TO_ERASE) {
        EACH_COPY(copy, volume, ~done) {
            if (!copy->is_retired)
                return true;
        }
    }
    return false;
}

/* Every copy that takes writes has answered. */
static void conclude(struct request *request)
{
    struct volume *volume = request->volume;
    enum storm_op op = request->io->op;
    uint32_t done = request_done_by(request);
    uint32_t failed = request_failed_by(request);
    uint32_t trusted = volume_copies(volume, COPY_TRUSTED);

    /* If no trusted copy has done it, none is worse than another. */
    EACH_COPY(copy, volume, done & trusted ? failed : failed & ~trusted)
        copy_drop_for(copy, op, request->answers[copy->index].err);
    if (!(done & trusted)) {
        give_up(request);
        request_end(request, request_error(request, trusted));
        return;
    }

    copies_drop_suspects(volume);
    if (op == STORM_FLUSH)
        end_counted_flush(request, true);
    else if (op == STORM_DISCARD ||
             request->failed_flushes != volume->flushes.failed)
        note_unknown(request);
    else
        note_write(request, done);
    request->give_up = NULL;
    if (falls_short(volume, done))
        request_end(request, -EIO);
    else
        acknowledge(request);
}

/* ---- Sending ---- */

static void part_returned(void *context, struct copy *copy,
                          const struct storm_io *io, int err)
{
    struct request *request = context;

    /* It is only a hint, and the range is reconciled afterwards. */
    if (io->op == STORM_DISCARD && err != -ENOTCONN)
        err = 0;
    request_note(request, copy, err);
    if (err == 0 && copy->state == COPY_TRUSTED)
        for (size_t i = 0; i < RECORD_COPIES; i++)
            if (request->answers[i].part)
                part_overtake(request->answers[i].part);
    if (request->open_parts == 0)
        spread(request);
}

static void begin_flushing(struct unflushed *unflushed)
{
    grains_merge(&unflushed->flushing, &unflushed->fresh);
    grains_clear(&unflushed->fresh);
}

static void count_flush(struct request *request)
{
    struct volume *volume = request->volume;

    if (volume->flushes.is_open)
        return;
    request->is_counted = volume->flushes.is_open = true;
    volume->flushes.begun++;
    begin_flushing(&volume->written);
    begin_flushing(&volume->mended);
}

/* Runs again when the parts are back, since copies may have come and gone. */
static void spread(struct request *request)
{
    struct volume *volume = request->volume;
    uint32_t done = request_done_by(request);
    uint32_t lacking =
        volume_takers(volume) & ~done & ~request_failed_by(request);
    bool is_overtaken = done & volume_copies(volume, COPY_TRUSTED);

    if (!volume_is_live(volume)) {
        request_hold(request, spread);
        return;
    }
    if (!lacking) {
        conclude(request);
        return;
    }
    if (request->io->op == STORM_FLUSH && !request->was_sent)
        count_flush(request);
    if (!request->was_sent)
        request->failed_flushes = volume->flushes.failed;
    request->was_sent = true;
    EACH_COPY(copy, volume, lacking) {
        struct part *part = part_send(copy, storm_io_clone(request->io, false),
                                      part_returned, request);

        request->answers[copy->index].part = part;
        request->open_parts++;
        if (is_overtaken)
            part_overtake(part);
    }
}

/* A writer that goes straight on should not have to stop at each region. */
static void intend_ahead(struct volume *volume, const struct storm_io *io)
{
    uint64_t region = UINT64_C(1) << volume->record->region_shift;
    uint64_t end = io->offset + io->length, next = roundup(end, region);

    if (io->offset == volume->last_write_end && next < volume->size &&
        !regions_touch(volume->record, &volume->record->intent, next, 1)) {
        regions_add(volume->record, &volume->record->intent, next, 1);
        records_commit(volume->records);
    }
    volume->last_write_end = end;
}

static void intend(struct request *request)
{
    struct volume *volume = request->volume;
    const struct storm_io *io = request->io;

    /* While no copy is trusted, keep the landmarks by which to know one. */
    if (!volume_is_live(volume) ||
        !records_intend(volume->records, io->offset, io->length))
        request_hold(request, intend);
    else
        spread(request);
}

static void write_locked(struct request *request)
{
    struct volume *volume = request->volume;
    const struct storm_io *io = request->io;

    marks_withdraw(volume, io->offset, io->length);
    grains_add(&volume->recent, io->offset, io->length);
    if (!volume->settling.has_written)
        volume_wake(volume, 0);
    volume->settling.is_needed = volume->settling.has_written = true;
    if (volume_is_live(volume))
        intend_ahead(volume, io);
    intend(request);
}

static void start(struct request *request)
{
    request->give_up = give_up;
    if (request->io->op == STORM_FLUSH)
        spread(request);
    else
        request_lock(request, write_locked);
}

void writes_submit(struct volume *volume, struct storm_io *io)
{
    if (volume_is_read_only(volume))
        storm_io_complete(io, io->op == STORM_FLUSH ? 0 : -EROFS);
    else
        start(request_new(volume, io));
}

void writes_advance(struct volume *volume)
{
    if (volume->flushes.wanted <= volume->flushes.done ||
        volume->flushes.is_open || !volume_is_live(volume) ||
        !volume_is_time(volume, volume->flushes.retry_at))
        return;

    struct request *request =
        request_new(volume, storm_io_new(STORM_FLUSH, 0, 0, NULL));
    request->is_own = true;
    start(request);
}
