#include "copies.h"

#include <assert.h>
#include <errno.h>
#include <stdio.h>

#include "ledger.h"
#include "marks.h"

#define FIRST_BACK_OFF_MS 250u
#define LONGEST_BACK_OFF_MS 60000u
/* A copy that has been trusted for so long starts afresh. */
#define PROBATION_MS 60000

static void set_state(struct copy *copy, enum copy_state state)
{
    if (copy->state == COPY_TRUSTED &&
        storm_now() - copy->trusted_at >= PROBATION_MS)
        copy->failures = 0;
    if (state == COPY_TRUSTED)
        copy->trusted_at = storm_now();
    copy->state = state;
    copy->volume->changes++;
    volume_wake(copy->volume, 0);
}

/* ---- Leaving ---- */

static void fall_behind(struct copy *copy, enum copy_state state)
{
    struct volume *volume = copy->volume;
    bool was_current = copy_is_current(copy);

    assert(!was_current ||
           volume_copies(volume, COPY_TRUSTED) & ~COPY_BIT(copy));
    if (copy->state == COPY_REBUILDING)
        unflushed_add_to(&volume->mended, &copy->missed);
    unflushed_add_to(&volume->written, &copy->missed);
    grains_merge(&copy->missed, &volume->unreconciled);
    set_state(copy, state);
    copy->is_whole = false;
    /* The last chance for landmarks by which to know it again. */
    marks_plant(volume);
    copy->ticket = ledger_commit(volume);
    if (was_current)
        volume->drop_ticket = copy->ticket;
}

static void reset_leg(struct copy *copy)
{
    copy->epoch++;
    if (copy_is_taken(copy) && copy_is_connected(copy))
        storm_leg_reset(copy->disk, copy->reason);
}

void copy_back_off(struct copy *copy)
{
    copy->retry_at =
        storm_now() +
        MIN(FIRST_BACK_OFF_MS << MIN(copy->failures, 8), LONGEST_BACK_OFF_MS);
    copy->failures++;
}

void copy_lose(struct copy *copy, const char *why)
{
    copy->epoch++;
    if (copy->state == COPY_TRUSTED) {
        copy_explain(copy, "%s", why);
        set_state(copy, COPY_SUSPECT);
    } else if (copy->state == COPY_REBUILDING) {
        copy_explain(copy, "%s", why);
        fall_behind(copy, COPY_BEHIND);
        copy_back_off(copy);
    }
    volume_wake(copy->volume, 0);
}

void copy_hang_up(struct copy *copy, const char *why)
{
    copy_explain(copy, "%s", why);
    copy_lose(copy, why);
    reset_leg(copy);
}

void copy_drop(struct copy *copy, const char *why)
{
    copy_explain(copy, "%s", why);
    fall_behind(copy, COPY_BEHIND);
    copy_back_off(copy);
    reset_leg(copy);
}

static void explain_failure(struct copy *copy, enum storm_op op, int err)
{
    copy_explain(copy, "a %s failed: %s",
                 op == STORM_READ    ? "read"
                 : op == STORM_FLUSH ? "flush"
                                     : "write",
                 err == -ENOSPC  ? "its storage is full"
                 : err == -EROFS ? "it is read-only"
                                 : strerror(-err));
}

void copy_drop_for(struct copy *copy, enum storm_op op, int err)
{
    explain_failure(copy, op, err);
    copy_drop(copy, copy->reason);
}

void copies_drop_suspects(struct volume *volume)
{
    EACH_COPY(copy, volume, ALL_COPIES) {
        if (copy->state == COPY_SUSPECT) {
            copy->epoch++; /* It may be half admitted, as a current copy. */
            if (copy->is_refused)
                copy->retry_at = 0;
            fall_behind(copy, COPY_BEHIND);
        }
    }
}

void copy_expel(struct copy *copy, const char *why)
{
    bool is_taking = volume_takers(copy->volume) & COPY_BIT(copy);

    copy_explain(copy, "%s", why);
    fall_behind(copy, COPY_OUTSIDE);
    if (is_taking || copy->admission != ADMISSION_IDLE)
        reset_leg(copy);
}

/* ---- Doubt ---- */

static bool is_catching_up(const struct copy *copy)
{
    return copy->state == COPY_BEHIND || copy->state == COPY_REBUILDING;
}

void copies_doubt(struct volume *volume, uint64_t offset, uint64_t length)
{
    grains_add(&volume->unreconciled, offset, length);
    EACH_COPY(copy, volume, ALL_COPIES) {
        if (is_catching_up(copy))
            grains_add(&copy->missed, offset, length);
    }
    marks_withdraw(volume, offset, length);
    volume_wake(volume, 0);
}

/* The trusted copies may differ wherever they have not flushed. */
static void doubt_unflushed(struct volume *volume)
{
    EACH_EXTENT(extent, &volume->written.fresh)
        copies_doubt(volume, extent.offset, extent.length);
    EACH_EXTENT(extent, &volume->written.flushing)
        copies_doubt(volume, extent.offset, extent.length);
    volume->changes++;
}

/* Linux gives up on pages that it could not write, but keeps them to be read.
 */
static void note_unsound(struct copy *copy)
{
    struct volume *volume = copy->volume;
    const struct range_claim *claim;

    unflushed_add_to(&volume->written, &copy->unsound);
    if (is_catching_up(copy))
        unflushed_add_to(&volume->mended, &copy->unsound);
    TAILQ_FOREACH(claim, &volume->lock.claims, link)
        if (!claim->is_shared)
            grains_add(&copy->unsound, claim->offset, claim->length);
}

void copy_fail_flush(struct copy *copy, enum storm_op op, int err)
{
    struct volume *volume = copy->volume;

    if (copy->state == COPY_OUTSIDE)
        return;
    note_unsound(copy);
    if (copy->state == COPY_REBUILDING) {
        copy_drop_for(copy, op, err);
    } else if (volume_copies(volume, COPY_TRUSTED) == COPY_BIT(copy)) {
        volume->flushes.failed++;
        doubt_unflushed(volume);
    } else if (copy->state == COPY_TRUSTED) {
        explain_failure(copy, op, err);
        copy_hang_up(copy, copy->reason);
        copy_back_off(copy);
    }
}

/* ---- Joining ---- */

/* No current copy has kept its connection, so none is known to hold what was
 * not flushed. That is how things stand after a crash, too. */
void copy_trust(struct copy *copy)
{
    doubt_unflushed(copy->volume);
    grains_clear(&copy->missed);
    set_state(copy, COPY_TRUSTED);
}

void copy_start_rebuild(struct copy *copy)
{
    copy->bytes_total = grains_bytes(&copy->missed);
    copy->awaited_flush = copy->volume->flushes.begun + 1;
    set_state(copy, COPY_REBUILDING);
}

void copy_rebuild_whole(struct copy *copy)
{
    bool is_taking = volume_takers(copy->volume) & COPY_BIT(copy);

    grains_add(&copy->missed, 0, copy->volume->size);
    copy->may_overwrite = copy->state == COPY_OUTSIDE;
    copy->differs = copy->is_barred = copy->needs_vetting = false;
    copy->retry_at = copy->failures = 0;
    copy->epoch++;
    if (copy->state != COPY_OUTSIDE)
        fall_behind(copy, COPY_BEHIND);
    if (is_taking)
        copy_start_rebuild(copy);
    volume_wake(copy->volume, 0);
}

static void promote_if_rebuilt(struct copy *copy)
{
    struct volume *volume = copy->volume;

    if (copy->missed.count)
        return;
    if (volume->flushes.done < copy->awaited_flush) {
        volume->flushes.wanted =
            MAX(volume->flushes.wanted, copy->awaited_flush);
        return;
    }
    copy->is_partial = false;
    set_state(copy, COPY_TRUSTED);
    copy->ticket = ledger_commit(volume);
}

static bool is_safe_without(const struct copy *leaver)
{
    struct volume *volume = leaver->volume;

    EACH_COPY(copy, volume, ALL_COPIES) {
        if (copy->state == COPY_TRUSTED && !copy->is_retired)
            return true;
    }
    return !copy_is_current(leaver);
}

void copies_advance(struct volume *volume)
{
    if (volume_is_read_only(volume) || *volume->halted)
        return;
    EACH_COPY(copy, volume, ALL_COPIES) {
        if (copy->is_retired && copy->state != COPY_OUTSIDE &&
            is_safe_without(copy))
            copy_expel(copy, "");
        else if (copy->state == COPY_REBUILDING && !volume->is_selective &&
                 volume_is_live(volume))
            promote_if_rebuilt(copy);
    }
}
