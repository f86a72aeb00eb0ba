#include "verify.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "mend.h"
#include "parts.h"

static const char *const state_names[] = {"", "running", "done", "failed"};

static void end(struct verify *verify, int state)
{
    size_t count = verify->differences.count;

    verify->state = state;
    differences_announce(&verify->differences, verify->volume, UINT64_MAX);
    storm_stage_event(verify->volume->stage,
                      state == VERIFY_DONE && !count ? STORM_INFO : STORM_ERROR,
                      "verified",
                      STORM_FIELDS(STORM_TEXT("id", verify->id),
                                   STORM_TEXT("state", state_names[state]),
                                   STORM_NUMBER("differences", count),
                                   STORM_TEXT("reason", verify->reason)));
}

__attribute__((format(printf, 2, 3))) static void fail(struct verify *verify,
                                                       const char *format, ...)
{
    va_list arguments;

    if (verify->state != VERIFY_RUNNING)
        return;
    va_start(arguments, format);
    vsnprintf(verify->reason, sizeof verify->reason, format, arguments);
    va_end(arguments);
    end(verify, VERIFY_FAILED);
}

static void note_difference(void *context, uint64_t offset, uint64_t length,
                            uint32_t copies)
{
    struct verify *verify = context;

    if (verify->state == VERIFY_RUNNING &&
        !differences_add(&verify->differences,
                         (struct difference){offset, length, copies}))
        fail(verify, "more than %d ranges differ", MAX_DIFFERENCES);
}

static void end_step(struct verify *verify, uint64_t next, uint64_t bytes)
{
    struct volume *volume = verify->volume;

    verify->is_stepping = false;
    if (verify->state == VERIFY_RUNNING) {
        verify->done = MIN(next, verify->total);
        differences_announce(&verify->differences, volume, verify->done);
    }
    pace_spend(&volume->pace, verify->step_began, bytes);
    volume_wake(volume, 0);
}

/* ---- A step over full copies ---- */

/* The copies that are outvoted; all of them, if there is no majority. */
static uint32_t dissenters(struct verify *verify, size_t at, size_t length)
{
    EACH_COPY(copy, verify->volume, verify->copies) {
        uint32_t alike = COPY_BIT(copy);

        EACH_COPY(other, verify->volume, verify->copies & ~alike) {
            if (!memcmp(verify->data[copy->index] + at,
                        verify->data[other->index] + at, length))
                alike |= COPY_BIT(other);
        }
        if (2 * __builtin_popcount(alike) > __builtin_popcount(verify->copies))
            return verify->copies & ~alike;
    }
    return verify->copies;
}

static void compare(struct verify *verify)
{
    size_t block = verify->volume->record->block_size;

    for (size_t at = 0; at < verify->claim.length; at += block) {
        uint32_t copies = dissenters(verify, at, block);

        if (copies)
            note_difference(verify, verify->claim.offset + at, block, copies);
    }
}

static void piece_read(void *context, struct copy *copy,
                       const struct storm_io *io, int err)
{
    struct verify *verify = context;

    if (err < 0)
        fail(verify, "cannot read %s at byte %" PRIu64 ": %s", copy->name,
             io->offset, err == -ENOTCONN ? copy->reason : strerror(-err));
    if (--verify->open_parts)
        return;
    if (verify->state == VERIFY_RUNNING)
        compare(verify);
    for (size_t i = 0; i < RECORD_COPIES; i++) {
        free(verify->data[i]);
        verify->data[i] = NULL;
    }
    range_release(&verify->volume->lock, &verify->claim);
    end_step(verify, io->offset + io->length, io->length);
}

static void reconciled(void *context, int err)
{
    struct verify *verify = context;

    if (err == -EIO)
        fail(verify, "no copy can be read at byte %" PRIu64, verify->done);
    end_step(verify, verify->done, 0);
}

static bool is_in_sync(const struct copy *copy)
{
    return copy->state == COPY_TRUSTED ||
           (copy->state == COPY_REBUILDING && copy->is_whole);
}

static bool can_go_on(struct verify *verify)
{
    EACH_COPY(copy, verify->volume, verify->copies) {
        if (!is_in_sync(copy) || copy->epoch != verify->epochs[copy->index])
            fail(verify, "%s did not stay in-sync", copy->name);
    }
    if (verify->volume->phase == PHASE_STOPPING)
        fail(verify, "the relay has stopped");
    return verify->state == VERIFY_RUNNING;
}

static void locked(struct range_claim *claim)
{
    struct verify *verify = CONTAINER(claim, struct verify, claim);
    struct volume *volume = verify->volume;

    if (!can_go_on(verify)) {
        range_release(&volume->lock, claim);
        end_step(verify, verify->done, 0);
    } else if (grains_touch(&volume->unreconciled, claim->offset,
                            claim->length)) {
        /* Copies differ by right there. */
        range_release(&volume->lock, claim);
        mend_start(
            volume,
            grains_next(&volume->unreconciled, claim->offset, claim->length),
            reconciled, verify);
    } else {
        EACH_COPY(copy, volume, verify->copies) {
            uint8_t *data = storm_allocate(claim->length);

            verify->data[copy->index] = data;
            verify->open_parts++;
            part_send(
                copy,
                storm_io_new(STORM_READ, claim->offset, claim->length, data),
                piece_read, verify);
        }
    }
}

/* ---- The whole ---- */

static void partial_stepped(void *context, const struct storm_error *error)
{
    struct verify *verify = context;

    if (error)
        fail(verify, "%s", error->message);
    end_step(verify, verify->next, verify->bytes);
}

static void step(struct verify *verify)
{
    verify->is_stepping = true;
    verify->step_began = storm_now();
    if (verify->partial) {
        verify->bytes = 0;
        partial_verify(verify->partial, verify->done, &verify->next,
                       &verify->bytes, note_difference, partial_stepped,
                       verify);
        return;
    }
    verify->claim = (struct range_claim){
        .offset = verify->done,
        .length =
            MIN(verify->total - verify->done, volume_piece(verify->volume)),
        .is_shared = true,
        .granted = locked,
    };
    range_acquire(&verify->volume->lock, &verify->claim);
}

void verify_advance(struct verify *verify)
{
    struct volume *volume = verify->volume;
    uint64_t now = storm_now();

    if (verify->state != VERIFY_RUNNING || !can_go_on(verify) ||
        verify->is_stepping)
        return;
    if (verify->done == verify->total)
        end(verify, VERIFY_DONE);
    else if (mend_is_possible(volume) &&
             volume_is_time(volume, now + pace_delay(&volume->pace, now)))
        step(verify);
}

int verify_start(struct verify *verify, const char *id,
                 struct storm_error *error)
{
    struct volume *volume = verify->volume;
    uint32_t left_out = 0;
    char names[REASON_SIZE - 64];

    if (!*id || strlen(id) >= sizeof verify->id)
        return storm_fail(error, EINVAL, "verify needs an id of 1 to %zu bytes",
                          sizeof verify->id - 1);
    if (!strcmp(id, verify->id))
        return 0;
    if (verify->state == VERIFY_RUNNING || verify->is_stepping)
        return storm_fail(error, EAGAIN, "verify %s is still running",
                          verify->id);
    verify_free(verify);
    *verify = (struct verify){.volume = volume,
                              .partial = verify->partial,
                              .state = VERIFY_RUNNING,
                              .total = volume->size};
    strcpy(verify->id, id);
    EACH_COPY(copy, volume, ALL_COPIES) {
        if (is_in_sync(copy)) {
            verify->copies |= COPY_BIT(copy);
            verify->epochs[copy->index] = copy->epoch;
        } else if (!copy->is_retired) {
            left_out |= COPY_BIT(copy);
        }
    }
    volume_name_copies(volume, left_out, ", ", names, sizeof names);
    if (powerof2(verify->copies))
        fail(verify, "fewer than two copies are in-sync");
    else if (left_out)
        snprintf(verify->reason, sizeof verify->reason,
                 "not in-sync, and so not compared: %s", names);
    volume_wake(volume, 0);
    return 0;
}

void verify_status(const struct verify *verify, struct storm_report *report)
{
    storm_report_add(
        report,
        STORM_FIELDS(STORM_TEXT("verify_id", verify->id),
                     STORM_TEXT("verify_state", state_names[verify->state]),
                     STORM_TEXT("verify_reason", verify->reason),
                     STORM_NUMBER("verify_done", verify->done),
                     STORM_NUMBER("verify_total", verify->total),
                     STORM_NUMBER("differences", verify->differences.count)));
}

void verify_free(struct verify *verify)
{
    differences_clear(&verify->differences);
}
