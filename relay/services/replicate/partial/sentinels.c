#include "sentinels.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#define ROUND_MS 1000
#define MAX_FILESYSTEMS 16
#define UUID_OFFSET 104 /* In a superblock. */
#define UUID_SIZE 16

/* The marks that are read from the original. */
enum post {
    POST_START,
    POST_FIRST_UUID,
    POST_COUNT = POST_FIRST_UUID + MAX_FILESYSTEMS,
};

struct sentinels {
    struct partial *partial;
    struct mark posts[POST_COUNT];
    struct trail trail;
    struct storm_timer *timer;
    struct join round;
};

/* A read of one mark, to check it or to take it up. */
struct visit {
    struct sentinels *sentinels;
    struct mark *mark;
    uint64_t version, offset;
    size_t length;
    struct join *join;
    struct range_claim claim;
};

static struct visit *visit_new(struct visit visit)
{
    visit.join->pending++;
    return memcpy(storm_allocate(sizeof visit), &visit, sizeof visit);
}

static void visit_end(struct visit *visit, struct storm_io *io, int err)
{
    struct join *join = visit->join;

    free(visit);
    join_io_is_back(join, io, err);
}

static void read_post(struct visit *visit, const struct storm_io *tie,
                      storm_done_fn *done)
{
    struct storm_disk *original = visit->sentinels->partial->original;
    uint64_t block = storm_disk_geometry(original)->block_size;
    struct storm_io *io =
        storm_io_new(STORM_READ, visit->offset / block * block, block, NULL);

    if (tie)
        storm_io_tie(io, tie);
    storm_io_submit(original, io, done, visit);
}

/* ---- Checks ---- */

static void lose_original(struct partial *partial, uint64_t offset)
{
    struct storm_error why;

    if (partial->is_lost)
        return;
    partial->is_lost = true;
    storm_fail(&why, ESTALE,
               "the original has changed behind the relay's back, at byte "
               "%" PRIu64 ": it was blanked, reverted or swapped; the partial "
               "copies are left as they are",
               offset);
    partial->host.lost_original(partial->host.context, why.message);
}

static void post_was_checked(void *context, struct storm_io *io, int err)
{
    struct visit *visit = context;
    struct partial *partial = visit->sentinels->partial;

    if (!err && visit->mark->version == visit->version &&
        mark_is_belied(visit->mark, io))
        lose_original(partial, visit->offset);
    visit_end(visit, io, partial->is_lost ? -ESTALE : err);
}

static void check(struct sentinels *sentinels, struct mark *mark,
                  const struct storm_io *tie, struct join *join)
{
    if (mark->length)
        read_post(visit_new((struct visit){sentinels, mark, mark->version,
                                           mark->offset, .join = join}),
                  tie, post_was_checked);
}

void sentinels_check(struct sentinels *sentinels, const struct storm_io *tie,
                     struct join *join)
{
    if (sentinels->partial->is_lost) {
        join->err = -ESTALE;
        return;
    }
    check(sentinels, &sentinels->trail.durable, tie, join);
    for (enum post post = 0; post < POST_COUNT; post++)
        check(sentinels, &sentinels->posts[post], tie, join);
}

/* ---- The guest's requests ---- */

bool sentinels_object(const struct sentinels *sentinels,
                      const struct storm_io *write)
{
    for (enum post post = 0; post < POST_COUNT; post++)
        if (mark_is_belied(&sentinels->posts[post], write))
            return true;
    return false;
}

void sentinels_sending(struct sentinels *sentinels, const struct storm_io *io)
{
    trail_sending(&sentinels->trail, io);
    for (enum post post = 0; post < POST_COUNT; post++)
        if (mark_is_belied(&sentinels->posts[post], io))
            mark_clear(&sentinels->posts[post]);
}

void sentinels_landed(struct sentinels *sentinels, const struct storm_io *io,
                      int err)
{
    if (err)
        trail_lose_cache(&sentinels->trail);
    else
        trail_landed(&sentinels->trail, io);
}

/* ---- Rounds: a check, and then the empty posts are taken up ---- */

static void post_was_read(void *context, struct storm_io *io, int err)
{
    struct visit *visit = context;

    if (!err)
        mark_take(visit->mark, io, visit->offset, visit->length);
    range_release(&visit->sentinels->partial->lock, &visit->claim);
    visit_end(visit, io, err);
}

static void post_is_still(struct range_claim *claim)
{
    read_post(CONTAINER(claim, struct visit, claim), NULL, post_was_read);
}

static void fill_post(struct sentinels *sentinels, enum post post,
                      uint64_t offset, size_t length)
{
    struct mark *mark = &sentinels->posts[post];

    if (mark->length && mark->offset == offset)
        return;

    struct visit *visit = visit_new((struct visit){
        sentinels,
        mark,
        .offset = offset,
        .length = length,
        .join = &sentinels->round,
        .claim = {offset, length, .is_shared = true, .granted = post_is_still},
    });

    range_acquire(&sentinels->partial->lock, &visit->claim);
}

static void round_is_over(struct join *round)
{
    struct sentinels *sentinels = CONTAINER(round, struct sentinels, round);

    storm_timer_start(sentinels->timer, ROUND_MS);
    work_end(sentinels->partial);
}

static void fill_posts(struct join *round)
{
    struct sentinels *sentinels = CONTAINER(round, struct sentinels, round);
    struct partial *partial = sentinels->partial;
    uint64_t offset;

    if (round->err || partial->is_closing) {
        round_is_over(round);
        return;
    }
    join_begin(round, round_is_over);
    fill_post(sentinels, POST_START, 0, MARK_BYTES);
    for (uint32_t i = 0; i < MAX_FILESYSTEMS; i++)
        if (!storm_view_superblock(partial->view, i, &offset))
            fill_post(sentinels, POST_FIRST_UUID + i, offset + UUID_OFFSET,
                      UUID_SIZE);
    join_end(round, 0);
}

static void begin_round(void *context)
{
    struct sentinels *sentinels = context;

    if (sentinels->partial->is_closing || sentinels->partial->is_lost)
        return;
    work_begin(sentinels->partial);
    join_begin(&sentinels->round, fill_posts);
    sentinels_check(sentinels, NULL, &sentinels->round);
    join_end(&sentinels->round, 0);
}

/* ---- Life ---- */

struct sentinels *sentinels_new(struct partial *partial)
{
    struct sentinels *sentinels = storm_allocate(sizeof *sentinels);

    *sentinels = (struct sentinels){
        partial, .timer = storm_timer_new(begin_round, sentinels)};
    return sentinels;
}

void sentinels_start(struct sentinels *sentinels)
{
    begin_round(sentinels);
}

void sentinels_free(struct sentinels *sentinels)
{
    storm_timer_free(sentinels->timer);
    free(sentinels);
}
