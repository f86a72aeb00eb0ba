#include "stopping.h"

#include "copies.h"
#include "ledger.h"
#include "settle.h"

/* After that it stops as in a crash, which is safe too. */
#define PATIENCE_MS 5000

void stopping_start(struct stopping *stopping, struct volume *volume,
                    storm_callback_fn *done, void *context)
{
    *stopping = (struct stopping){
        .volume = volume,
        .owes_settling =
            volume->phase >= PHASE_FILLING && !volume_is_read_only(volume),
        .deadline = storm_now() + PATIENCE_MS,
        .done = done,
        .context = context,
    };
    volume->phase = PHASE_STOPPING;
    volume_wake(volume, 0);
}

/* Returns whether any copy still has a request. */
static bool cut_off(struct volume *volume, bool spares_takers)
{
    bool is_busy = false;

    EACH_COPY(copy, volume, ALL_COPIES) {
        if (TAILQ_EMPTY(&copy->parts) && copy->admission != ADMISSION_CHECKING)
            continue;
        is_busy = true;
        if (copy_is_taken(copy) && copy_is_connected(copy) &&
            !(spares_takers && volume_takers(volume) & COPY_BIT(copy)))
            copy_hang_up(copy, "the relay is stopping");
    }
    return is_busy;
}

static void closed(void *context)
{
    struct stopping *stopping = context;

    stopping->volume->phase = PHASE_CLOSED;
    stopping->done(stopping->context);
}

void stopping_advance(struct stopping *stopping, bool is_busy)
{
    struct volume *volume = stopping->volume;
    bool has_hope =
        volume_is_live(volume) && !volume_is_time(volume, stopping->deadline);

    if (stopping->is_closing || cut_off(volume, has_hope) || is_busy ||
        volume->open_requests || volume->open_mends)
        return;
    if (has_hope && stopping->owes_settling) {
        if (!settle_finally(volume, &stopping->ticket))
            return;
        stopping->owes_settling = false;
    }
    if (has_hope && !ledger_is_durable(volume, stopping->ticket))
        return;
    stopping->is_closing = true;
    records_close(volume->records, closed, stopping);
}
