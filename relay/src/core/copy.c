#include "core/copy.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/util.h"

/* Each is a multiple of every block size. */
#define CHUNK_SIZE (1 * MIB)
#define HOLE_SIZE (64 * KIB)
#define CHECKPOINT_INTERVAL (16 * MIB)

static void advance(struct copy *copy);

static void fail(struct copy *copy, int code, const char *what, uint64_t offset,
                 const char *why)
{
    if (copy->error.code && copy->error_offset <= offset)
        return;
    storm_fail(&copy->error, code, "%s at byte %" PRIu64 "%s%s", what, offset,
               *why ? ": " : "", why);
    copy->error_offset = offset;
}

/* ---- A lane's requests ---- */

/* The last chunk may end within a block of the destination. */
static size_t padded_length(const struct copy_lane *lane)
{
    return roundup(lane->length, lane->copy->destination->geometry.block_size);
}

static void request_ended(void *context, struct storm_io *io, int err)
{
    struct copy_lane *lane = context;

    if (err < 0)
        fail(lane->copy, -err,
             io->op == STORM_WRITE    ? "cannot write to the destination"
             : io->data == lane->held ? "cannot read the destination"
                                      : "cannot read the source",
             lane->offset, strerror(-err));
    storm_io_free(io);
    if (--lane->open_requests == 0)
        lane->then(lane);
}

static void request(struct copy_lane *lane, struct storm_disk *disk,
                    enum storm_op op, uint8_t *chunk, size_t start, size_t end)
{
    lane->open_requests++;
    storm_io_submit(
        disk,
        storm_io_new(op, lane->offset + start, end - start, chunk + start),
        request_ended, lane);
}

static void read_source(struct copy_lane *lane)
{
    request(lane, lane->copy->source, STORM_READ, lane->wanted, 0,
            lane->length);
}

static void read_destination(struct copy_lane *lane)
{
    request(lane, lane->copy->destination, STORM_READ, lane->held, 0,
            padded_length(lane));
}

static void write_range(struct copy_lane *lane, size_t start, size_t end)
{
    if (start < end)
        request(lane, lane->copy->destination, STORM_WRITE, lane->wanted, start,
                end);
}

static void chunk_done(struct copy_lane *lane)
{
    if (!lane->copy->error.code)
        lane->copy->done += lane->length;
    lane->length = 0;
    advance(lane->copy);
}

/* ---- Copying a chunk ---- */

static bool is_hole(const struct copy_lane *lane, const uint8_t *chunk,
                    size_t at)
{
    return is_zero(chunk + at, MIN(HOLE_SIZE, padded_length(lane) - at));
}

static bool has_hole(const struct copy_lane *lane)
{
    for (size_t at = 0; at < lane->length; at += HOLE_SIZE)
        if (is_hole(lane, lane->wanted, at))
            return true;
    return false;
}

static void write_around_holes(struct copy_lane *lane)
{
    size_t start = 0;

    lane->then = chunk_done;
    if (!lane->copy->error.code) {
        for (size_t at = 0; at < lane->length; at += HOLE_SIZE) {
            if (is_hole(lane, lane->wanted, at) &&
                is_hole(lane, lane->held, at)) {
                write_range(lane, start, at);
                start = at + HOLE_SIZE;
            }
        }
        write_range(lane, start, padded_length(lane));
    }
    if (lane->open_requests == 0)
        chunk_done(lane);
}

static void write_chunk(struct copy_lane *lane)
{
    memset(lane->wanted + lane->length, 0, padded_length(lane) - lane->length);
    if (lane->copy->error.code) {
        chunk_done(lane);
    } else if (lane->copy->keeps_holes && has_hole(lane)) {
        lane->then = write_around_holes;
        read_destination(lane);
    } else {
        lane->then = chunk_done;
        write_range(lane, 0, padded_length(lane));
    }
}

/* ---- Verifying a chunk ---- */

static void compare_chunk(struct copy_lane *lane)
{
    struct copy *copy = lane->copy;
    /* A read that failed has left its buffer unfilled. */
    bool matters = !copy->error.code || lane->offset < copy->error_offset;
    size_t at = 0;

    if (matters && memcmp(lane->wanted, lane->held, lane->length)) {
        while (lane->wanted[at] == lane->held[at])
            at++;
        fail(copy, EBADMSG, "the copy differs from its source",
             lane->offset + at, "");
    }
    chunk_done(lane);
}

/* ---- The whole ---- */

static void take_chunk(struct copy_lane *lane)
{
    struct copy *copy = lane->copy;

    lane->offset = copy->next;
    lane->length = MIN(copy->total - copy->next, CHUNK_SIZE);
    copy->next += lane->length;
    lane->then = copy->phase == COPY_COPYING ? write_chunk : compare_chunk;
    read_source(lane);
    if (copy->phase == COPY_VERIFYING)
        read_destination(lane);
}

/* Where the first chunk starts that is not done. */
static uint64_t frontier(const struct copy *copy)
{
    uint64_t offset = copy->next;

    for (size_t i = 0; i < COPY_LANES; i++)
        if (copy->lanes[i].length)
            offset = MIN(offset, copy->lanes[i].offset);
    return offset;
}

static void flushed(void *context, struct storm_io *io, int err)
{
    struct copy *copy = context;

    storm_io_free(io);
    if (err < 0)
        fail(copy, -err, "cannot flush the destination", copy->checkpoint,
             strerror(-err));
    else
        copy->checkpoint = copy->flushing;
    copy->flushing = 0;
    advance(copy);
}

static void flush_if_due(struct copy *copy)
{
    uint64_t reached = frontier(copy);

    if (copy->phase != COPY_COPYING || copy->flushing ||
        reached < MIN(copy->checkpoint + CHECKPOINT_INTERVAL, copy->total))
        return;
    copy->flushing = reached;
    storm_io_submit(copy->destination, storm_io_new(STORM_FLUSH, 0, 0, NULL),
                    flushed, copy);
}

static void end(struct copy *copy)
{
    for (size_t i = 0; i < COPY_LANES; i++) {
        free(copy->lanes[i].wanted);
        free(copy->lanes[i].held);
    }
    copy->ended(copy, copy->error.code ? &copy->error : NULL);
}

static void advance(struct copy *copy)
{
    if (copy->phase == COPY_COPYING && copy->checkpoint == copy->total) {
        copy->phase = COPY_VERIFYING;
        copy->done = copy->next = 0;
    }
    if (!copy->error.code) {
        for (size_t i = 0; i < COPY_LANES && copy->next < copy->total; i++)
            if (!copy->lanes[i].length)
                take_chunk(&copy->lanes[i]);
        flush_if_due(copy);
    }
    if (frontier(copy) == copy->next && !copy->flushing)
        end(copy);
}

void copy_start(struct copy *copy, uint64_t checkpoint)
{
    copy->phase = COPY_COPYING;
    copy->total = copy->source->geometry.size;
    if (checkpoint < copy->total)
        checkpoint -= checkpoint % CHUNK_SIZE;
    copy->done = copy->next = copy->checkpoint = checkpoint;
    for (size_t i = 0; i < COPY_LANES; i++)
        copy->lanes[i] = (struct copy_lane){
            .copy = copy,
            .wanted = storm_allocate(CHUNK_SIZE),
            .held = storm_allocate(CHUNK_SIZE),
        };
    advance(copy);
}
