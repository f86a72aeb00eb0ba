#include "sentinels.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#define ROUND_MS 1000
#define MAX_FILESYSTEMS 16
#define SECTOR 512
#define UUID_OFFSET 104 /* In a superblock. */
#define UUID_SIZE 16

enum post {
    /* A write on its way to being durable, which is not checked until then. */
    POST_WRITTEN,
    POST_FLUSHING,
    POST_DURABLE,
    /* These are read from the original. */
    POST_START,
    POST_FIRST_UUID,
    POST_COUNT = POST_FIRST_UUID + MAX_FILESYSTEMS,
};

/* It lies within one block of the disk. */
struct sentinel {
    uint64_t id; /* 0 if the post is empty. */
    uint64_t offset;
    size_t length;
    uint8_t bytes[SECTOR];
};

struct sentinels {
    struct partial *partial;
    struct sentinel posts[POST_COUNT];
    uint64_t last_id;
    const struct storm_io *flush; /* What POST_FLUSHING waits for. */
    struct storm_timer *timer;
    struct join round;
};

/* A read of one post, to check it or to take it up. */
struct visit {
    struct sentinels *sentinels;
    enum post post;
    uint64_t id, offset;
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

static const uint8_t *bytes_at(const struct storm_io *io, uint64_t offset)
{
    return (const uint8_t *)io->data + (offset - io->offset);
}

static void take_up(struct sentinels *sentinels, enum post post,
                    const struct storm_io *io, uint64_t offset, size_t length)
{
    struct sentinel *sentinel = &sentinels->posts[post];

    sentinel->id = ++sentinels->last_id;
    sentinel->offset = offset;
    sentinel->length = length;
    memcpy(sentinel->bytes, bytes_at(io, offset), length);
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
    const struct sentinel *sentinel = &visit->sentinels->posts[visit->post];

    if (!err && sentinel->id == visit->id &&
        memcmp(bytes_at(io, visit->offset), sentinel->bytes, sentinel->length))
        lose_original(partial, visit->offset);
    visit_end(visit, io, partial->is_lost ? -ESTALE : err);
}

void sentinels_check(struct sentinels *sentinels, const struct storm_io *tie,
                     struct join *join)
{
    if (sentinels->partial->is_lost) {
        join->err = -ESTALE;
        return;
    }
    for (enum post post = POST_DURABLE; post < POST_COUNT; post++) {
        const struct sentinel *sentinel = &sentinels->posts[post];

        if (sentinel->id)
            read_post(visit_new((struct visit){sentinels, post, sentinel->id,
                                               sentinel->offset, .join = join}),
                      tie, post_was_checked);
    }
}

/* ---- The guest's requests ---- */

static bool alters(const struct storm_io *io, const struct sentinel *sentinel)
{
    if (!sentinel->id || sentinel->offset < io->offset ||
        sentinel->offset >= io->offset + io->length)
        return false;
    return io->op != STORM_WRITE || memcmp(bytes_at(io, sentinel->offset),
                                           sentinel->bytes, sentinel->length);
}

bool sentinels_object(const struct sentinels *sentinels,
                      const struct storm_io *write)
{
    for (enum post post = POST_START; post < POST_COUNT; post++)
        if (alters(write, &sentinels->posts[post]))
            return true;
    return false;
}

static void hand_over(struct sentinel *to, struct sentinel *from)
{
    if (from->id)
        *to = *from;
    from->id = 0;
}

void sentinels_sending(struct sentinels *sentinels, const struct storm_io *io)
{
    struct sentinel *posts = sentinels->posts;

    if (io->op == STORM_FLUSH) {
        hand_over(&posts[POST_FLUSHING], &posts[POST_WRITTEN]);
        sentinels->flush = io;
        return;
    }
    for (enum post post = 0; post < POST_COUNT; post++)
        if (alters(io, &posts[post]))
            posts[post].id = 0;
}

void sentinels_landed(struct sentinels *sentinels, const struct storm_io *io)
{
    struct sentinel *posts = sentinels->posts;

    if (io->op == STORM_FLUSH && io == sentinels->flush)
        hand_over(&posts[POST_DURABLE], &posts[POST_FLUSHING]);
    else if (io->op == STORM_WRITE && !all_zero(io->data, SECTOR))
        take_up(sentinels, io->flags & STORM_FUA ? POST_DURABLE : POST_WRITTEN,
                io, io->offset, SECTOR);
}

/* ---- Rounds: a check, and then the empty posts are taken up ---- */

static void post_was_read(void *context, struct storm_io *io, int err)
{
    struct visit *visit = context;

    if (!err)
        take_up(visit->sentinels, visit->post, io, visit->offset,
                visit->length);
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
    if (sentinels->posts[post].id && sentinels->posts[post].offset == offset)
        return;

    struct visit *visit = visit_new((struct visit){
        sentinels,
        post,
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
    fill_post(sentinels, POST_START, 0, SECTOR);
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
