#include "parts.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "copies.h"

/* How often open parts are looked at, within one time-out. */
#define LOOKS 16
#define PROBE_EVERY_MS 100

/* A request weighs one unit, and one more for each so many bytes. */
#define UNIT_BYTES (64 * KIB)
/* The clock counts milliseconds, so it cannot tell quicker copies apart. */
#define LEAST_UNIT_COST_US 100
/* A copy that has been passed over for so long gets a read, to be timed. */
#define STALE_COST_MS 1000

struct part {
    struct copy *copy;
    const struct storm_io *io;
    uint64_t epoch;
    uint64_t sent_at, overtaken_at;
    uint64_t load_when_sent;
    part_done_fn *done;
    void *context;
    TAILQ_ENTRY(part) link;
};

static uint64_t weight(const struct storm_io *io)
{
    return 1 + (io->data ? io->length / UNIT_BYTES : 0);
}

static void time_read(const struct part *part)
{
    struct copy *copy = part->copy;
    uint64_t cost = (storm_now() - part->sent_at) * 1000 / part->load_when_sent;

    copy->unit_cost_us = (7 * copy->unit_cost_us + cost) / 8;
}

static void part_returned(void *context, struct storm_io *io, int err)
{
    struct part *part = context;
    struct copy *copy = part->copy;
    struct volume *volume = copy->volume;

    TAILQ_REMOVE(&copy->parts, part, link);
    copy->load -= weight(io);
    if (err < 0 && err != -ENOTCONN &&
        (io->op == STORM_FLUSH || io->flags & STORM_FUA))
        copy_fail_flush(copy, io->op, err);
    if (part->epoch != copy->epoch) {
        err = -ENOTCONN;
    } else if (err == -ENOTCONN) {
        copy_lose(copy, copy_absence(copy));
    } else if (err == 0 && copy->state == COPY_TRUSTED) {
        copies_drop_suspects(volume);
        if (io->op == STORM_READ)
            time_read(part);
    }
    part->done(part->context, copy, io, err);
    storm_io_free(io);
    free(part);
    if (volume->phase == PHASE_STOPPING)
        volume_wake(volume, 0);
}

struct part *part_send(struct copy *copy, struct storm_io *io,
                       part_done_fn *done, void *context)
{
    struct part *part = storm_allocate(sizeof *part);

    copy->load += weight(io);
    *part = (struct part){
        .copy = copy,
        .io = io,
        .epoch = copy->epoch,
        .sent_at = storm_now(),
        .overtaken_at = NEVER,
        .load_when_sent = copy->load,
        .done = done,
        .context = context,
    };
    TAILQ_INSERT_TAIL(&copy->parts, part, link);
    volume_wake(copy->volume, copy->volume->timeout_ms / LOOKS);
    storm_io_submit(copy->disk, io, part_returned, part);
    return part;
}

void part_overtake(struct part *part)
{
    part->overtaken_at = MIN(part->overtaken_at, storm_now());
}

/* ---- Choosing a reader ---- */

/* For how many milliseconds its oldest part has been open. */
static uint64_t delay(const struct copy *copy)
{
    const struct part *oldest = TAILQ_FIRST(&copy->parts);

    return oldest ? storm_now() - oldest->sent_at : 0;
}

static uint64_t expected_wait_us(const struct copy *copy)
{
    uint64_t cost = MAX(copy->unit_cost_us, LEAST_UNIT_COST_US);

    if (!copy->load && storm_now() - copy->last_read_at >= STALE_COST_MS)
        return 0;
    /* A copy that has stopped answering still has its old cost. */
    return MAX((copy->load + 1) * cost, delay(copy) * 1000);
}

struct copy *parts_choose_reader(struct volume *volume, uint32_t set)
{
    struct copy *best = NULL;
    uint64_t best_wait = 0;

    /* Copies that are about as quick take turns. */
    for (size_t i = 0; i < volume->copy_count; i++) {
        struct copy *copy =
            &volume->copies[(volume->next_reader + i) % volume->copy_count];

        if (!(set & COPY_BIT(copy)))
            continue;

        uint64_t wait = expected_wait_us(copy);
        if (!best || wait + wait / 4 < best_wait) {
            best = copy;
            best_wait = wait;
        }
    }
    volume->next_reader = best->index + 1;
    best->last_read_at = storm_now();
    return best;
}

/* ---- Signs of life ---- */

static void probe_returned(void *context, struct copy *prober,
                           const struct storm_io *io, int err)
{
    struct volume *volume = prober->volume;
    struct part *part;

    prober->is_probed = false;
    if (err == 0) {
        EACH_COPY(copy, volume, ~COPY_BIT(prober)) {
            TAILQ_FOREACH(part, &copy->parts, link)
                if (part->io->op == STORM_READ &&
                    storm_now() - part->sent_at >= volume->timeout_ms / 4)
                    part_overtake(part);
        }
    } else if (err != -ENOTCONN && volume_copies(volume, COPY_SUSPECT) &&
               volume_copies(volume, COPY_TRUSTED) == COPY_BIT(prober)) {
        /* It is no better than the suspects. Let the best come back. */
        copy_hang_up(prober, "it fails reads");
        copy_back_off(prober);
    }
}

static void probe(struct volume *volume, uint32_t set, uint64_t offset)
{
    if (!set || !volume_is_time(volume, volume->probe_at))
        return;
    volume->probe_at = storm_now() + PROBE_EVERY_MS;
    volume_wake(volume, PROBE_EVERY_MS);
    EACH_COPY(copy, volume, set) {
        if (copy->is_probed)
            continue;
        copy->is_probed = true;
        part_send(
            copy,
            storm_io_new(STORM_READ, offset, volume->record->block_size, NULL),
            probe_returned, NULL);
    }
}

/* ---- Being too late ---- */

bool parts_are_overdue(const struct copy *copy)
{
    return delay(copy) >= copy->volume->timeout_ms;
}

/* A part has the whole time-out, and half of that from when it was overtaken:
 * copies that were slow together do not recover at the same instant. */
static bool is_too_late(const struct part *part)
{
    uint64_t now = storm_now(), timeout = part->copy->volume->timeout_ms;

    return now - part->sent_at >= timeout && part->overtaken_at != NEVER &&
           now - part->overtaken_at >= timeout / 2;
}

static void watch(struct copy *copy)
{
    struct volume *volume = copy->volume;
    uint32_t others = volume_copies(volume, COPY_TRUSTED) & ~COPY_BIT(copy);
    uint64_t limit = copy->state == COPY_TRUSTED
                         ? MAX(volume->timeout_ms, volume->run->patience_ms)
                         : volume->timeout_ms;
    const struct part *part, *slow_read = NULL;
    bool is_late = false;
    char why[64];

    if (delay(copy) < volume->timeout_ms / 4 || !copy_is_connected(copy))
        return;
    TAILQ_FOREACH(part, &copy->parts, link) {
        is_late |= is_too_late(part);
        if (part->io->op == STORM_READ && part->overtaken_at == NEVER &&
            storm_now() - part->sent_at >= volume->timeout_ms / 4)
            slow_read = part;
    }
    snprintf(why, sizeof why, "it gave no answer for %" PRIu64 " s",
             MAX(delay(copy), volume->timeout_ms) / 1000);
    if (copy->state == COPY_TRUSTED && is_late && others)
        copy_drop(copy, why);
    else if (delay(copy) >= limit)
        copy_hang_up(copy, why);
    else if (copy->state == COPY_TRUSTED && slow_read)
        probe(volume, others, slow_read->io->offset);
}

void parts_advance(struct volume *volume)
{
    EACH_COPY(copy, volume, ALL_COPIES) {
        if (TAILQ_EMPTY(&copy->parts))
            continue;
        watch(copy);
        volume_wake(volume, volume->timeout_ms / LOOKS);
    }
    if (volume->phase == PHASE_OPEN && volume_copies(volume, COPY_SUSPECT))
        probe(volume, volume_copies(volume, COPY_TRUSTED), 0);
}
