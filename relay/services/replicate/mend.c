#include "mend.h"

#include <errno.h>
#include <stdlib.h>

#include "copies.h"
#include "marks.h"
#include "parts.h"

/* Copies are compared, and written, in blocks of this size. */
#define BLOCK (4 * KIB)

struct mend {
    struct volume *volume;
    struct range_claim claim;
    struct storm_timer *ending;
    mend_done_fn *done;
    void *context;
    int err;

    uint64_t changes; /* The volume's, at the start. */
    bool reconciles;
    struct extent range;
    uint32_t targets;

    /* The range is gone through a chunk at a time. */
    struct extent chunk;
    uint8_t *data[RECORD_COPIES];
    int errors[RECORD_COPIES];
    uint32_t asked, read; /* The copies that were to read it, and that did. */
    struct copy *source;
    unsigned open_parts;
};

static void next_chunk(struct mend *mend);
static void choose_source(struct mend *mend);

bool mend_is_possible(const struct volume *volume)
{
    return volume_is_live(volume) && !volume_is_read_only(volume) &&
           !volume_copies(volume, COPY_SUSPECT) &&
           volume->phase < PHASE_STOPPING;
}

static bool is_void(const struct mend *mend)
{
    return mend->changes != mend->volume->changes ||
           mend->volume->phase >= PHASE_STOPPING;
}

/* ---- Ending ---- */

static void ended(void *context)
{
    struct mend *mend = context;
    struct volume *volume = mend->volume;

    range_release(&volume->lock, &mend->claim);
    volume->open_mends--;
    volume_wake(volume, 0);
    if (mend->done)
        mend->done(mend->context, mend->err);
    for (size_t i = 0; i < RECORD_COPIES; i++)
        free(mend->data[i]);
    storm_timer_free(mend->ending);
    free(mend);
}

static void end(struct mend *mend, int err)
{
    mend->err = err;
    storm_timer_start(mend->ending, 0);
}

static void succeed(struct mend *mend)
{
    struct volume *volume = mend->volume;
    struct extent range = mend->range;

    /* Even what was found equal may be in a cache and nowhere else. */
    if (mend->reconciles) {
        grains_remove(&volume->unreconciled, range.offset, range.length);
        grains_add(&volume->written.fresh, range.offset, range.length);
    }
    EACH_COPY(copy, volume, mend->targets) {
        if (copy->state != COPY_REBUILDING)
            continue;
        grains_remove(&copy->unsound, range.offset, range.length);
        grains_remove(&copy->missed, range.offset, range.length);
        grains_add(&volume->mended.fresh, range.offset, range.length);
        copy->awaited_flush = volume->flushes.begun + 1;
    }
    if (mend->source)
        marks_offer(volume, mend->chunk.offset, mend->data[mend->source->index],
                    mend->chunk.length);
    volume->settling.is_needed = true;
    end(mend, 0);
}

/* ---- Writing a chunk ---- */

static void chunk_written(void *context, struct copy *copy,
                          const struct storm_io *io, int err)
{
    struct mend *mend = context;

    if (err == 0)
        copy->bytes_repaired += io->length;
    else if (!is_void(mend))
        copy_drop_for(copy, STORM_WRITE, err);
    if (--mend->open_parts == 0)
        next_chunk(mend);
}

static void write_run(struct mend *mend, struct copy *copy, size_t start,
                      size_t stop)
{
    if (start >= stop)
        return;
    mend->open_parts++;
    part_overtake(part_send(
        copy,
        storm_io_new(STORM_WRITE, mend->chunk.offset + start, stop - start,
                     mend->data[mend->source->index] + start),
        chunk_written, mend));
}

/* A block that cannot be read is often cured by writing it. */
static void write_differences(struct mend *mend, struct copy *copy)
{
    const uint8_t *wanted = mend->data[mend->source->index];
    const uint8_t *held = mend->data[copy->index];
    size_t length = mend->chunk.length, start = 0;

    for (size_t at = 0; at < length && mend->read & COPY_BIT(copy);
         at += BLOCK) {
        if (!memcmp(wanted + at, held + at, MIN(BLOCK, length - at)) &&
            !grains_touch(&copy->unsound, mend->chunk.offset + at, 1)) {
            write_run(mend, copy, start, at);
            start = at + BLOCK;
        }
    }
    write_run(mend, copy, start, length);
}

/* ---- Reading a chunk ---- */

static void chunk_read(void *context, struct copy *copy,
                       const struct storm_io *io, int err)
{
    struct mend *mend = context;

    mend->errors[copy->index] = err;
    if (err == 0)
        mend->read |= COPY_BIT(copy);
    if (--mend->open_parts == 0)
        choose_source(mend);
}

static void read_chunk(struct mend *mend, uint32_t set)
{
    mend->asked |= set;
    EACH_COPY(copy, mend->volume, set) {
        /* No chunk is longer than the first. */
        if (!mend->data[copy->index])
            mend->data[copy->index] =
                storm_allocate(MIN(mend->range.length, MIB));
        mend->open_parts++;
        part_send(copy,
                  storm_io_new(STORM_READ, mend->chunk.offset,
                               mend->chunk.length, mend->data[copy->index]),
                  chunk_read, mend);
    }
}

/* Any trusted copy is right. One that reads as zeroes comes last, in case it
 * was blanked where no landmark shows it. */
static struct copy *best_source(struct mend *mend, uint32_t set)
{
    struct copy *best = NULL;

    EACH_COPY(copy, mend->volume, set) {
        if (!best || (all_zero(mend->data[best->index], mend->chunk.length) &&
                      !all_zero(mend->data[copy->index], mend->chunk.length)))
            best = copy;
    }
    return best;
}

static void choose_source(struct mend *mend)
{
    struct volume *volume = mend->volume;
    uint32_t trusted = volume_copies(volume, COPY_TRUSTED);

    if (is_void(mend)) {
        end(mend, -EAGAIN);
        return;
    }
    mend->source = best_source(mend, trusted & mend->read);
    if (!mend->source) {
        if (trusted & ~mend->asked)
            read_chunk(mend, trusted & ~mend->asked);
        else
            end(mend, -EIO);
        return;
    }
    EACH_COPY(copy, volume, mend->targets & ~COPY_BIT(mend->source))
        write_differences(mend, copy);
    EACH_COPY(copy, volume, mend->asked & ~mend->read & ~mend->targets) {
        grains_add(&copy->missed, mend->chunk.offset, mend->chunk.length);
        copy_drop_for(copy, STORM_READ, mend->errors[copy->index]);
    }
    if (mend->open_parts == 0)
        next_chunk(mend);
}

static void next_chunk(struct mend *mend)
{
    struct volume *volume = mend->volume;
    uint64_t offset = mend->chunk.offset + mend->chunk.length;
    uint64_t left = mend->range.offset + mend->range.length - offset;
    uint32_t readers = mend->targets;

    if (is_void(mend)) {
        end(mend, -EAGAIN);
        return;
    }
    if (left == 0) {
        succeed(mend);
        return;
    }
    if (!mend->reconciles)
        readers |= COPY_BIT(
            parts_choose_reader(volume, volume_copies(volume, COPY_TRUSTED)));
    mend->chunk = (struct extent){offset, MIN(left, MIB)};
    mend->asked = mend->read = 0;
    read_chunk(mend, readers);
}

/* ---- Starting ---- */

static void plan(struct mend *mend)
{
    struct volume *volume = mend->volume;
    uint64_t start = mend->claim.offset, stop = start + mend->claim.length;
    struct extent run = grains_next(&volume->unreconciled, start, stop - start);

    mend->reconciles = run.length && run.offset < stop;
    if (mend->reconciles) {
        start = MAX(start, run.offset);
        stop = MIN(stop, run.offset + run.length);
        mend->targets = volume_takers(volume);
    } else {
        EACH_COPY(copy, volume, volume_copies(volume, COPY_REBUILDING)) {
            if (grains_touch(&copy->missed, start, stop - start))
                mend->targets |= COPY_BIT(copy);
        }
    }
    mend->range = (struct extent){start, stop - start};
    mend->chunk = (struct extent){start, 0};
    mend->changes = volume->changes;
}

static void locked(struct range_claim *claim)
{
    struct mend *mend = CONTAINER(claim, struct mend, claim);

    plan(mend);
    if (!mend_is_possible(mend->volume))
        end(mend, -EAGAIN);
    else if (!mend->targets)
        end(mend, 0);
    else if (mend->reconciles && powerof2(mend->targets))
        succeed(mend); /* One copy is equal to itself. */
    else
        next_chunk(mend);
}

struct mend *mend_start(struct volume *volume, struct extent range,
                        mend_done_fn *done, void *context)
{
    struct mend *mend = storm_allocate(sizeof *mend);

    *mend = (struct mend){
        .volume = volume,
        .claim = {range.offset, range.length, .granted = locked},
        .ending = storm_timer_new(ended, mend),
        .done = done,
        .context = context,
    };
    volume->open_mends++;
    range_acquire(&volume->lock, &mend->claim);
    return mend;
}

void mend_disown(struct mend *mend)
{
    mend->done = NULL;
}
