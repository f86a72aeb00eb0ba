#include "repair.h"

#include <errno.h>

#include "copies.h"
#include "mend.h"

#define LANES 4
/* The pause after a pass that met data which no copy can read. */
#define RETRY_MS 5000

static void lane_done(void *context, int err)
{
    struct volume *volume = context;

    volume->repair.lanes--;
    volume->repair.has_failed |= err == -EIO;
}

/* What a rebuilding copy has missed includes all that is unreconciled. */
static struct extent next_piece(struct volume *volume)
{
    uint64_t cursor = volume->repair.cursor, limit = volume_piece(volume);
    uint32_t rebuilding = volume_copies(volume, COPY_REBUILDING);
    struct extent first = {0};

    if (!rebuilding)
        return grains_next(&volume->unreconciled, cursor, limit);
    EACH_COPY(copy, volume, rebuilding) {
        struct extent piece = grains_next(&copy->missed, cursor, limit);

        if (piece.length && (!first.length || piece.offset < first.offset))
            first = piece;
    }
    return first;
}

/* All else has been repaired by now, so a rebuild that is left cannot end. */
static void end_failed_pass(struct volume *volume)
{
    volume->repair.has_failed = false;
    volume->repair.retry_at = storm_now() + RETRY_MS;
    EACH_COPY(copy, volume, volume_copies(volume, COPY_REBUILDING)) {
        if (copy->missed.count)
            copy_drop(copy, "no current copy can read some of what it needs");
    }
}

void repair_advance(struct volume *volume)
{
    /* No host waits for a format, and a single copy needs no I/O. */
    bool is_paced =
        volume->phase == PHASE_OPEN && !powerof2(volume_takers(volume));

    while (volume->repair.lanes < LANES && mend_is_possible(volume) &&
           volume_is_time(volume, volume->repair.retry_at)) {
        struct extent piece = next_piece(volume);
        uint64_t now = storm_now();

        if (!piece.length) {
            /* Start again only when what is left is not being worked on. */
            if (volume->repair.lanes || !volume->repair.cursor)
                return;
            volume->repair.cursor = 0;
            if (volume->repair.has_failed)
                end_failed_pass(volume);
            continue;
        }
        if (is_paced) {
            if (!volume_is_time(volume, now + pace_delay(&volume->pace, now)))
                return;
            pace_spend(&volume->pace, now, piece.length);
        }
        volume->repair.cursor = piece.offset + piece.length;
        volume->repair.lanes++;
        mend_start(volume, piece, lane_done, volume);
    }
}
