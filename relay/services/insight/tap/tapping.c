/* Classes from a system-call tap: its checksums, matched to passing blocks. */
#include <endian.h>
#include <string.h>

#include "../source.h"
#include "../split.h"
#include "ages.h"
#include "listener.h"
#include "sums.h"

#define TOLD_BITS 18 /* 1 GiB that the guest has yet to write out. */
#define SEEN_BITS 17
#define SECTOR 512

struct tapping {
    struct means *means;
    struct listener *listener;
    struct sums told; /* By the tap: the class of each checksum. */
    struct sums seen; /* Blocks that passed, and that it may yet tell of. */
    struct ages ages;
    uint64_t copies_until;
    uint64_t matched, matched_late;
};

/* ---- What the tap tells ---- */

static void correct(struct tapping *tapping, struct note block,
                    struct mark mark)
{
    uint64_t start = (uint64_t)block.sector * SECTOR;
    uint64_t length = block.sectors * SECTOR;

    tally_move(&tapping->means->tally,
               block.is_write ? STORM_WRITE : STORM_READ, block.io_class,
               mark.io_class, length);
    late_add(&tapping->means->late, start, start + length, mark);
}

static uint32_t class_of_chunks(const struct tapping *tapping,
                                const struct message *message)
{
    const struct override *override = NULL;

    if (!(message->flags & TAP_NAMED) && *message->path == '/')
        override = rulebook_find(&tapping->means->rulebook, message->path);
    return override ? override->io_class : message->io_class;
}

static void hear_chunks(struct tapping *tapping, const struct message *message)
{
    bool is_copy = message->type == TAP_READ && message->flags & TAP_COPY;
    struct mark mark = {class_of_chunks(tapping, message),
                        is_copy ? STORM_HINT_COPY : 0};
    uint64_t sums[TAP_MAX_SUMS];
    struct note note;

    memcpy(sums, message->sums, message->count * sizeof *sums);
    for (size_t i = 0; i < message->count; i++) {
        sums[i] = le64toh(sums[i]);
        sums_prefetch(&tapping->told, sums[i]);
        sums_prefetch(&tapping->seen, sums[i]);
    }
    for (size_t i = 0; i < message->count; i++) {
        uint64_t sum = sums[i];

        sums_take(&tapping->told, sum, &note);
        sums_add(&tapping->told, sum, (struct note){.io_class = mark.io_class});
        while (sums_take(&tapping->seen, sum, &note)) {
            tapping->matched_late++;
            correct(tapping, note, mark);
        }
    }
}

static void hear(void *context, const struct message *message)
{
    struct tapping *tapping = context;
    struct ages *ages = &tapping->ages;
    uint64_t now = storm_now();

    switch (message->type) {
    case TAP_WRITING:
    case TAP_READ:
        hear_chunks(tapping, message);
        break;
    case TAP_WROTE:
        ages_write(ages, message->file, message->start, message->end, now);
        break;
    case TAP_CUT:
        ages_end(ages, message->file, message->start, message->end, TRUNCATED,
                 now);
        break;
    case TAP_DELETED:
        ages_end(ages, message->file, 0, INT64_MAX, DELETED, now);
        break;
    case TAP_COPYING:
        tapping->copies_until = now + TAP_COPYING_MS;
        break;
    }
}

static void pause_hearing(void *context)
{
    late_flush(&((struct tapping *)context)->means->late);
}

/* ---- Blocks that pass ---- */

static uint64_t chunk_end(const struct storm_io *io, uint64_t offset)
{
    return MIN(roundup(offset + 1, TAP_CHUNK), io->offset + io->length);
}

/* Zeroes stand for the part of a chunk that the request lacks. */
static uint64_t sum_at(const struct storm_io *io, uint64_t offset)
{
    const uint8_t *data = (uint8_t *)io->data + (offset - io->offset);
    size_t length = chunk_end(io, offset) - offset;

    if (length == TAP_CHUNK)
        return tap_checksum(data);

    uint8_t chunk[TAP_CHUNK] = {0};

    memcpy(chunk + offset % TAP_CHUNK, data, length);
    return tap_checksum(chunk);
}

/* A request, with the checksum of each chunk that it touches. */
struct summed {
    struct tapping *tapping;
    uint64_t first;
    uint64_t sums[];
};

/* All at once, so that their places in the tables are fetched meanwhile. */
static struct summed *sum_up(struct tapping *tapping, const struct storm_io *io)
{
    size_t room = io->length / TAP_CHUNK + 2;
    struct summed *summed =
        storm_allocate(sizeof *summed + room * sizeof *summed->sums);
    uint64_t *sum = summed->sums;

    summed->tapping = tapping;
    summed->first = io->offset / TAP_CHUNK;
    for (uint64_t at = io->offset; at < io->offset + io->length;
         at = chunk_end(io, at), sum++) {
        *sum = sum_at(io, at);
        sums_prefetch(&tapping->told, *sum);
        sums_prefetch(&tapping->seen, *sum);
    }
    return summed;
}

static uint64_t sum_of(const struct summed *summed, uint64_t offset)
{
    return summed->sums[offset / TAP_CHUNK - summed->first];
}

static struct note note_at(const struct storm_io *io, uint64_t offset,
                           uint32_t io_class)
{
    return (struct note){
        .sector = offset / SECTOR,
        .sectors = (chunk_end(io, offset) - offset) / SECTOR,
        .io_class = io_class,
        .is_write = io->op == STORM_WRITE,
    };
}

/* Metadata is not deduplicated, so data must not pass for it unquestioned. */
static struct mark mark_unmatched(const struct listener *listener)
{
    if (!listener_is_connected(listener))
        return (struct mark){STORM_CLASS_OTHER, 0};
    return (struct mark){STORM_CLASS_METADATA, listener_hears_all(listener)
                                                   ? 0
                                                   : STORM_HINT_PROVISIONAL};
}

static uint64_t mark_write(void *context, const struct storm_io *io,
                           uint64_t offset, struct mark *mark)
{
    const struct summed *summed = context;
    struct tapping *tapping = summed->tapping;
    uint64_t sum = sum_of(summed, offset), end = chunk_end(io, offset);
    struct note told;

    if (sums_find(&tapping->told, sum, &told)) {
        tapping->matched++;
        *mark = (struct mark){told.io_class, 0};
    } else {
        *mark = mark_unmatched(tapping->listener);
        sums_add(&tapping->seen, sum, note_at(io, offset, mark->io_class));
    }
    tally_count(&tapping->means->tally, STORM_WRITE, *mark, end - offset);
    return end;
}

struct reading {
    struct tapping *tapping;
    struct storm_io *io;
};

/* Content that the tap has told of before need not wait for its word. */
static void match_read(struct tapping *tapping, const struct storm_io *io)
{
    struct summed *summed = sum_up(tapping, io);

    for (uint64_t at = io->offset; at < io->offset + io->length;
         at = chunk_end(io, at)) {
        struct note block = note_at(io, at, STORM_CLASS_METADATA), told;
        uint64_t sum = sum_of(summed, at);

        if (sums_find(&tapping->told, sum, &told)) {
            correct(tapping, block, (struct mark){told.io_class, 0});
            block.io_class = told.io_class;
        }
        sums_add(&tapping->seen, sum, block);
    }
    free(summed);
    late_flush(&tapping->means->late);
}

static void was_read(void *context, struct storm_io *clone, int err)
{
    struct reading *reading = context;

    if (!err)
        match_read(reading->tapping, reading->io);
    storm_io_free(clone);
    storm_io_complete(reading->io, err);
    free(reading);
}

/* What a read holds is known only once it is back. */
static void submit_read(struct tapping *tapping, struct storm_io *io)
{
    struct reading *reading = storm_allocate(sizeof *reading);
    struct storm_io *clone = storm_io_clone(io, false);

    *reading = (struct reading){tapping, io};
    storm_io_tie(clone, io);
    clone->io_class = STORM_CLASS_METADATA;
    clone->hints = STORM_HINT_PROVISIONAL;
    if (storm_now() < tapping->copies_until)
        clone->hints |= STORM_HINT_COPY;
    tally_count(&tapping->means->tally, STORM_READ, mark_of(clone), io->length);
    storm_io_submit(tapping->means->below, clone, was_read, reading);
}

static void forward_whole(void *context, struct storm_io *io)
{
    storm_io_forward(((struct summed *)context)->tapping->means->below, io);
}

static void submit_piece(void *context, struct storm_io *io,
                         storm_done_fn *done, void *done_context)
{
    storm_io_submit(((struct summed *)context)->tapping->means->below, io, done,
                    done_context);
}

static void submit_write(struct tapping *tapping, struct storm_io *io)
{
    static const struct splitter splitter = {mark_write, forward_whole,
                                             submit_piece};
    struct summed *summed = sum_up(tapping, io);

    split_submit(&splitter, summed, io);
    free(summed);
}

static void tapping_submit(void *self, struct storm_io *io)
{
    struct tapping *tapping = self;

    if (io->op != STORM_READ && io->op != STORM_WRITE) {
        storm_io_forward(tapping->means->below, io);
        return;
    }
    /* What the tap sent first may still be in the socket. */
    listener_drain(tapping->listener);
    if (io->op == STORM_WRITE && !is_marked(io)) {
        submit_write(tapping, io);
    } else if (!is_marked(io) && listener_is_connected(tapping->listener)) {
        submit_read(tapping, io);
    } else {
        tally_count(&tapping->means->tally, io->op, mark_of(io), io->length);
        storm_io_forward(tapping->means->below, io);
    }
}

/* ---- Life ---- */

static void *tapping_create(struct means *means)
{
    static const struct audience audience = {hear, pause_hearing};
    struct tapping *tapping = new_table(1, sizeof *tapping);

    tapping->means = means;
    tapping->listener = listener_new(storm_stage_option(means->stage, "tap", 0),
                                     &audience, tapping);
    sums_init(&tapping->told, TOLD_BITS);
    sums_init(&tapping->seen, SEEN_BITS);
    ages_init(&tapping->ages, &means->tally);
    return tapping;
}

static int tapping_open(void *self, struct storm_error *error)
{
    return listener_open(((struct tapping *)self)->listener, error);
}

static void tapping_start(void *self)
{
    listener_start(((struct tapping *)self)->listener);
}

static void tapping_quiesce(void *self, storm_callback_fn *done, void *context)
{
    listener_stop(((struct tapping *)self)->listener);
    done(context);
}

static void tapping_status(void *self, struct storm_report *report)
{
    struct tapping *tapping = self;

    storm_report_add(
        report,
        STORM_FIELDS(STORM_NUMBER("late_pending", tapping->means->late.open),
                     STORM_NUMBER("live_bytes", tapping->ages.live),
                     STORM_NUMBER("sampling", 1),
                     STORM_NUMBER("tap_untimed_bytes", tapping->ages.forgotten),
                     STORM_NUMBER("tap_matched", tapping->matched),
                     STORM_NUMBER("tap_matched_late", tapping->matched_late)));
    listener_status(tapping->listener, report);
}

static void tapping_destroy(void *self)
{
    struct tapping *tapping = self;

    listener_free(tapping->listener);
    sums_free(&tapping->told);
    sums_free(&tapping->seen);
    ages_free(&tapping->ages);
    free(tapping);
}

const struct source tap_source = {
    .create = tapping_create,
    .open = tapping_open,
    .start = tapping_start,
    .submit = tapping_submit,
    .quiesce = tapping_quiesce,
    .status = tapping_status,
    .destroy = tapping_destroy,
};
