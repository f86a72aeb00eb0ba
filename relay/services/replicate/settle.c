#include "settle.h"

#include "ledger.h"
#include "marks.h"

#define SETTLE_EVERY_MS 5000
#define SETTLE_REBUILD_EVERY_MS 2000
/* A volume that is busy keeps the intent of what it wrote in this time. */
#define TRIM_EVERY_MS 30000

/* Asks for a flush that begins from now on, and says when it is done. */
static bool is_flushed(struct volume *volume)
{
    uint64_t *awaited = &volume->settling.awaited_flush;

    if (unflushed_is_empty(&volume->written) &&
        unflushed_is_empty(&volume->mended))
        *awaited = 0;
    else if (!*awaited)
        *awaited = volume->flushes.begun + 1;
    if (volume->flushes.done < *awaited) {
        volume->flushes.wanted = MAX(volume->flushes.wanted, *awaited);
        return false;
    }
    *awaited = 0;
    return true;
}

static uint64_t settle(struct volume *volume, bool is_idle)
{
    if (is_idle)
        grains_clear(&volume->recent);
    if (is_idle || storm_now() >= volume->settling.trim_due) {
        ledger_trim_intent(volume);
        grains_clear(&volume->recent);
        volume->settling.trim_due = storm_now() + TRIM_EVERY_MS;
    }
    marks_plant(volume);
    volume->settling.due = 0;
    volume->settling.has_written = false;
    volume->settling.is_needed =
        ledger_has_intent(volume) || !unflushed_is_empty(&volume->mended);
    volume_wake(volume, 0);
    return ledger_commit(volume);
}

void settle_advance(struct volume *volume)
{
    if (!volume->settling.is_needed || !volume_is_live(volume))
        return;
    if (!volume->settling.due)
        volume->settling.due =
            storm_now() + (volume_copies(volume, COPY_REBUILDING)
                               ? SETTLE_REBUILD_EVERY_MS
                               : SETTLE_EVERY_MS);
    if (volume_is_time(volume, volume->settling.due) && is_flushed(volume))
        settle(volume, !volume->settling.has_written);
}

bool settle_finally(struct volume *volume, uint64_t *ticket)
{
    /* A flush that has failed would only fail again. */
    if (storm_now() >= volume->flushes.retry_at &&
        !(unflushed_is_empty(&volume->written) &&
          unflushed_is_empty(&volume->mended))) {
        volume->flushes.wanted = volume->flushes.begun + 1;
        return false;
    }
    *ticket = settle(volume, true);
    return true;
}
