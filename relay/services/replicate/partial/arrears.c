#include "arrears.h"

#include <stdlib.h>

#include "chunk.h"
#include "copy.h"
#include "sentinels.h"

#define CHUNK_BYTES (4 * MIB)
/* The guest waits for as much as a rebuild may copy in this many seconds, */
#define LIMIT_SECONDS 4
/* but well short of the time after which an initiator gives up. */
#define PATIENCE_MS 10000

struct arrears {
    struct partial *partial;
    const struct storm_io *tie;
    struct join *outcome;
    struct spans left;
    struct chunk chunk;
    struct join step;
    uint64_t began;
    bool has_written;
    const char *excuse; /* For leaving the rest to the sweep. */
};

static struct arrears *arrears_of(struct join *step)
{
    return CONTAINER(step, struct arrears, step);
}

static void end(struct join *step)
{
    struct arrears *arrears = arrears_of(step);
    struct join *outcome = arrears->outcome;
    int err = step->err;

    for (size_t i = 0; i < arrears->chunk.count; i++)
        spans_add(&arrears->left, arrears->chunk.pieces[i]);
    partial_copies_miss(arrears->partial, &arrears->left);
    if (arrears->excuse && !err)
        partial_copies_demote(arrears->partial, arrears->excuse);
    spans_clear(&arrears->left);
    chunk_clear(&arrears->chunk);
    free(arrears);
    join_end(outcome, err);
}

static void check_original(struct arrears *arrears, void (*then)(struct join *))
{
    join_begin(&arrears->step, then);
    sentinels_check(arrears->partial->sentinels, arrears->tie, &arrears->step);
    join_end(&arrears->step, 0);
}

/* A copy is demoted only if there is an original to rebuild it from. */
static void give_up(struct arrears *arrears, const char *excuse)
{
    arrears->excuse = excuse;
    check_original(arrears, end);
}

/* ---- One chunk after another ---- */

static void fetch_next(struct arrears *arrears);

static void chunk_is_written(struct join *step)
{
    struct arrears *arrears = arrears_of(step);

    chunk_clear(&arrears->chunk);
    arrears->has_written = true;
    fetch_next(arrears);
}

static void write_piece(void *context, struct span span, uint8_t *data)
{
    struct arrears *arrears = context;

    EACH_COPY(copy, arrears->partial)
        partial_copy_submit(copy,
                            storm_io_new(STORM_WRITE, span.offset,
                                         span.end - span.offset, data),
                            &arrears->step);
}

static void chunk_is_genuine(struct join *step)
{
    struct arrears *arrears = arrears_of(step);

    if (step->err) {
        end(step);
        return;
    }
    join_begin(step, chunk_is_written);
    chunk_visit(&arrears->chunk, NULL, write_piece, arrears);
    join_end(step, 0);
}

static void chunk_is_read(struct join *step)
{
    if (step->err)
        give_up(arrears_of(step), "a read of the original failed");
    else
        check_original(arrears_of(step), chunk_is_genuine);
}

static void fetch_next(struct arrears *arrears)
{
    struct partial *partial = arrears->partial;
    struct chunk *chunk = &arrears->chunk;
    struct spans *left = &arrears->left;

    if (!spans_are_empty(left) && is_indexing(partial)) {
        give_up(arrears, "the volume is being indexed anew");
        return;
    }
    if (!spans_are_empty(left) && storm_now() > arrears->began + PATIENCE_MS) {
        give_up(arrears, "a commit's new content took too long to copy");
        return;
    }
    while (!spans_are_empty(left) && chunk->bytes < CHUNK_BYTES &&
           chunk->count < CHUNK_MAX_PIECES)
        spans_take(left, chunk_fill(chunk, partial->choice, spans_first(left),
                                    CHUNK_BYTES));
    join_begin(&arrears->step, chunk->count ? chunk_is_read : end);
    if (chunk->count)
        chunk_read(chunk, partial, arrears->tie, &arrears->step);
    else if (arrears->has_written)
        partial_copies_flush(partial, &arrears->step);
    join_end(&arrears->step, 0);
}

/* ---- How much there is ---- */

/* While the view is indexing, it cannot tell: all is kept. */
static void keep_wanted(struct arrears *arrears, struct spans *claimed)
{
    struct partial *partial = arrears->partial;
    uint64_t block = storm_disk_geometry(partial->original)->block_size;
    bool keeps_all = is_indexing(partial);

    EACH_SPAN(span, claimed) {
        uint64_t end = MIN(roundup(span->end, block), partial->size);

        for (struct span part = {span->offset / block * block, end};
             part.offset < end; part = (struct span){part.end, end})
            if (keeps_all || choice_wants(partial->choice, &part))
                spans_add(&arrears->left, part);
    }
    spans_clear(claimed);
}

static bool has_live_copy(struct partial *partial)
{
    EACH_COPY(copy, partial)
        if (copy->phase == COPY_LIVE)
            return true;
    return false;
}

void arrears_settle(struct partial *partial, struct spans *claimed,
                    bool is_reindexed, const struct storm_io *tie,
                    struct join *join)
{
    struct arrears *arrears = storm_allocate(sizeof *arrears);

    *arrears = (struct arrears){partial, tie, join, .began = storm_now()};
    join->pending++;
    keep_wanted(arrears, claimed);
    if (!has_live_copy(partial))
        end(&arrears->step);
    else if (is_reindexed)
        give_up(arrears, "the volume was indexed anew");
    else if (spans_bytes(&arrears->left) / LIMIT_SECONDS >
             partial->host.rebuild_rate)
        give_up(arrears, "a commit brought in too much to wait for");
    else
        fetch_next(arrears);
}
