#include "admit.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "copies.h"
#include "fitness.h"
#include "ledger.h"
#include "marks.h"
#include "partial/partial.h"
#include "records/landmarks.h"

#define RECHECK_MS 2000

static void set_admission(struct copy *copy, int admission)
{
    copy->admission = admission;
    volume_wake(copy->volume, 0);
}

static void refuse(struct copy *copy, const char *why)
{
    copy->has_news = strcmp(copy->reason, why);
    copy_explain(copy, "%s", why);
    copy->is_refused = true;
    copy->retry_at = storm_now() + RECHECK_MS;
    set_admission(copy, ADMISSION_IDLE);
}

static bool is_fit(struct copy *copy)
{
    const struct volume *volume = copy->volume;
    struct storm_error error;

    if (fitness_check(copy, volume->size, volume->record->block_size, &error))
        refuse(copy, error.message);
    else if (copy->state == COPY_OUTSIDE &&
             volume->record->copy_count == RECORD_COPIES)
        refuse(copy, "the records have no room for another copy; retire one");
    else
        return true;
    return false;
}

/* Ends an admission that has been overtaken by events. */
static bool is_abandoned(struct copy *copy)
{
    if (copy->admission_epoch == copy->epoch &&
        copy->volume->phase < PHASE_STOPPING)
        return false;
    set_admission(copy, ADMISSION_IDLE);
    return true;
}

static void miss_all(struct copy *copy)
{
    grains_add(&copy->missed, 0, copy->volume->size);
}

/* ---- Checking what it holds ---- */

static void refuse_unread(struct copy *copy, int err)
{
    char why[128];

    snprintf(why, sizeof why, "it cannot be read: %s", strerror(-err));
    refuse(copy, err == -ENOTCONN ? copy_absence(copy) : why);
}

static void blank_checked(void *context, struct copy *copy, int is_blank)
{
    if (is_abandoned(copy))
        return;
    if (is_blank < 0) {
        refuse_unread(copy, is_blank);
    } else if (!is_blank && copy->state == COPY_OUTSIDE) {
        refuse(copy, "the records do not know it, and it is not blank; the "
                     "rebuild command would overwrite it");
        copy->retry_at = NEVER;
    } else {
        if (is_blank)
            miss_all(copy);
        set_admission(copy, ADMISSION_PASSED);
    }
}

static void check_blank(struct copy *copy)
{
    copy->admission_deadline = NEVER; /* Each read has its own. */
    fitness_check_blank(copy, blank_checked, NULL);
}

static void landmarks_checked(void *context,
                              const struct landmarks_result *result)
{
    struct copy *copy = context;
    bool is_blank = result->verdict == LANDMARKS_BLANK;
    char why[192];

    if (is_abandoned(copy))
        return;
    if (result->verdict == LANDMARKS_UNREAD) {
        refuse_unread(copy, result->err);
        return;
    }
    copy->differs = result->verdict == LANDMARKS_DIFFER;
    if (is_blank)
        miss_all(copy);
    if (copy->differs) {
        snprintf(why, sizeof why,
                 "it does not hold what was written at byte %" PRIu64
                 ", so it was swapped, reverted or used directly",
                 result->offset);
        refuse(copy, why);
    } else if (is_blank && copy_is_current(copy)) {
        refuse(copy, "it is blank where data was written");
    } else if (!copy_is_current(copy) && !copy->has_evidence &&
               grains_bytes(&copy->missed) < copy->volume->size) {
        check_blank(copy);
    } else {
        set_admission(copy, ADMISSION_PASSED);
    }
}

static void vetted(void *context, const struct storm_error *error)
{
    struct copy *copy = context;

    if (is_abandoned(copy))
        return;
    if (!error) {
        copy->needs_vetting = false;
        miss_all(copy);
        set_admission(copy, ADMISSION_PASSED);
        return;
    }
    if (error->code == ESTALE) {
        copy->is_barred = true;
        copy->ticket = ledger_commit(copy->volume);
    }
    refuse(copy, error->message);
}

/* With only=, there were no landmarks. So a partial copy is the one sign that
 * the original has lost its data, and may be all that is left of it. */
static void vet(struct copy *copy)
{
    struct volume *volume = copy->volume;
    unsigned source = __builtin_ctz(volume_copies(volume, COPY_TRUSTED));

    copy->admission_deadline += PARTIAL_VET_MS;
    partial_vet(volume->copies[source].disk, copy->disk, vetted, copy);
}

static void begin(struct copy *copy)
{
    struct volume *volume = copy->volume;
    struct record record;

    if (!is_fit(copy))
        return;
    copy->admission = ADMISSION_CHECKING;
    copy->admission_epoch = copy->epoch;
    /* A current copy is waited for as the last one is. */
    copy->admission_deadline =
        storm_now() + (copy_is_current(copy) && volume->phase == PHASE_OPEN
                           ? MAX(volume->timeout_ms, volume->run->patience_ms)
                           : volume->timeout_ms);
    if (copy->state == COPY_OUTSIDE && !copy->may_overwrite) {
        check_blank(copy);
    } else if (copy->state == COPY_OUTSIDE ||
               (volume->is_selective && !copy_is_current(copy))) {
        set_admission(copy, ADMISSION_PASSED);
    } else if (copy->needs_vetting) {
        vet(copy);
    } else {
        copy->has_evidence = marks_for(copy, &record);
        landmarks_check(&record, NULL, copy->disk, landmarks_checked, copy);
    }
}

/* ---- Letting it in ---- */

static void confirm(struct copy *copy)
{
    if (copy->state == COPY_OUTSIDE) {
        miss_all(copy);
        copy->state = COPY_BEHIND;
        copy->may_overwrite = false;
    }
    if (!copy_is_current(copy)) {
        copy->is_partial |= copy->volume->is_selective;
        copy->is_whole = false;
    }
    copy->ticket = ledger_commit(copy->volume);
    set_admission(copy, ADMISSION_CONFIRMING);
}

static void let_in(struct copy *copy)
{
    copy->is_refused = false;
    set_admission(copy, ADMISSION_IDLE);
    if (copy_is_current(copy))
        copy_trust(copy);
    else
        copy_start_rebuild(copy);
}

/* ---- Whose turn it is ---- */

static bool is_wanted(const struct copy *copy)
{
    const struct volume *volume = copy->volume;

    if (!copy_is_connected(copy) || *volume->halted ||
        volume_takers(volume) & COPY_BIT(copy))
        return false;
    if (copy->is_barred ||
        (copy->needs_vetting && !volume_copies(volume, COPY_TRUSTED)))
        return false;
    if (volume->is_selective && volume->phase == PHASE_CHECKING)
        return copy->index == 0;
    /* A copy that has kept its connection is better than any suspect. */
    if (copy_is_current(copy))
        return volume->phase == PHASE_CHECKING ||
               !volume_copies(volume, COPY_TRUSTED);
    return !copy->is_retired && !copy->differs && !volume_is_read_only(volume);
}

static void advance(struct copy *copy)
{
    struct volume *volume = copy->volume;

    switch (copy->admission) {
    case ADMISSION_IDLE:
        if (is_wanted(copy) && volume_is_time(volume, copy->retry_at))
            begin(copy);
        break;
    case ADMISSION_CHECKING:
        break;
    case ADMISSION_PASSED:
        if (!is_abandoned(copy) &&
            (copy_is_current(copy) || volume_is_live(volume)) && is_fit(copy))
            confirm(copy);
        break;
    case ADMISSION_CONFIRMING:
        if (!is_abandoned(copy) && ledger_is_durable(volume, copy->ticket) &&
            is_fit(copy))
            let_in(copy);
        break;
    }
    if (copy->admission == ADMISSION_CHECKING &&
        volume_is_time(volume, copy->admission_deadline)) {
        copy->admission_deadline = NEVER;
        copy_hang_up(copy, "it does not answer");
        copy_back_off(copy);
    }
}

/* The landmarks that expose it may be gone when it is next checked. Outside the
 * record, it is a stranger with data, which only a person can let in. */
static void expel_if_different(struct copy *copy)
{
    if (copy->differs && copy->state == COPY_BEHIND &&
        copy->volume->phase == PHASE_OPEN && !volume_is_read_only(copy->volume))
        copy_expel(copy, copy->reason);
}

void admit_advance(struct volume *volume)
{
    EACH_COPY(copy, volume, ALL_COPIES) {
        expel_if_different(copy);
        advance(copy);
    }
}

bool admit_is_busy(struct volume *volume)
{
    EACH_COPY(copy, volume, ALL_COPIES) {
        if (copy->admission != ADMISSION_IDLE &&
            (copy->admission != ADMISSION_PASSED || copy_is_current(copy) ||
             volume_is_live(volume)))
            return true;
    }
    return false;
}

void admit_leg_changed(void *context)
{
    struct copy *copy = context;

    if (!copy_is_connected(copy)) {
        /* Somebody may have put right what it was refused for. */
        if (copy->is_refused)
            copy->retry_at = 0;
        copy->differs &= copy->state != COPY_OUTSIDE;
        copy_lose(copy, copy_absence(copy));
    }
    volume_wake(copy->volume, 0);
}
