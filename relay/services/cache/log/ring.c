#include "ring.h"

#include <sys/random.h>

/* A relay writes for this long after it has seen that the header is its own.
 * The next waits twice as long. */
#define LEASE_MS 500

static int fail_to(const char *verb, int err, struct storm_error *error)
{
    return storm_fail(error, -err, "cannot %s the log: %s", verb,
                      strerror(-err));
}

/* ---- Requests ---- */

static void send_piece(struct log *log, struct storm_io *io,
                       storm_done_fn *done, void *context)
{
    if (io->op != STORM_READ) {
        io->flags = STORM_FUA;
        storm_io_abort_on_loss(io, log->held_losses);
    }
    storm_io_submit(log->config.leg, io, done, context);
}

unsigned ring_send(struct log *log, const struct storm_io *like,
                   const struct storm_io *tie, storm_done_fn *done,
                   void *context)
{
    uint64_t size = log->header.ring_size;
    unsigned count = 0;

    for (uint64_t at = 0, length; at < like->length; at += length, count++) {
        uint64_t offset = (like->offset + at) % size;

        length = MIN(like->length - at, size - offset);

        struct storm_io *io =
            storm_io_new(like->op, RING_OFFSET + offset, length,
                         like->data ? (uint8_t *)like->data + at : NULL);
        if (tie)
            storm_io_tie(io, tie);
        send_piece(log, io, done, context);
    }
    return count;
}

static int run_on_ring(struct log *log, const struct storm_io *like)
{
    struct errands errands = {0};

    errands.open = ring_send(log, like, NULL, errand_io_done, &errands);
    return errands_wait(&errands);
}

static int run_on_headers(struct log *log, const struct storm_io *like)
{
    struct errands errands = {0};

    send_piece(log,
               storm_io_new(like->op, like->offset, like->length, like->data),
               errand_io_done, errand_begin(&errands));
    return errands_wait(&errands);
}

/* A write is not sent again after a lost connection until the header has been
 * seen anew. */
static int write_held(struct log *log,
                      int (*run)(struct log *, const struct storm_io *),
                      const struct storm_io *like, struct storm_error *error)
{
    uint64_t deadline = storm_now() + log->run->patience_ms;
    int err;

    do {
        if (ring_hold(log, error) < 0)
            return -error->code;
        err = run(log, like);
    } while (err == -ECANCELED && storm_now() < deadline);
    if (err == -ECANCELED)
        err = -ETIMEDOUT;
    return err < 0 ? fail_to("write to", err, error) : 0;
}

/* ---- The ring ---- */

int ring_read(struct log *log, uint64_t position, size_t length,
              uint8_t **bytes, struct storm_error *error)
{
    *bytes = storm_allocate(length);

    int err = run_on_ring(log, &(struct storm_io){.op = STORM_READ,
                                                  .offset = position,
                                                  .length = length,
                                                  .data = *bytes});
    return err < 0 ? fail_to("read", err, error) : 0;
}

int ring_write(struct log *log, uint64_t position, void *bytes, size_t length,
               struct storm_error *error)
{
    struct storm_io like = {
        .op = STORM_WRITE, .offset = position, .length = length, .data = bytes};

    return write_held(log, run_on_ring, &like, error);
}

int ring_wipe_free(struct log *log, struct storm_error *error)
{
    struct storm_io like = {.op = STORM_ZERO,
                            .offset = log->head,
                            .length = log->header.ring_size - log_used(log)};

    return write_held(log, run_on_ring, &like, error);
}

/* ---- The header ---- */

int ring_read_header(struct log *log, struct header *header,
                     struct storm_error *error)
{
    uint8_t copies[RING_OFFSET];
    int err = run_on_headers(log, &(struct storm_io){.op = STORM_READ,
                                                     .length = sizeof copies,
                                                     .data = copies});

    return err < 0 ? fail_to("read", err, error)
                   : header_decode(header, copies, error);
}

/* It replaces the older copy, so one that is torn leaves the last. */
static struct storm_io encode_next(const struct log *log, struct header *next,
                                   uint8_t block[LOG_BLOCK])
{
    next->generation = log->header.generation + 1;
    next->head = MAX(next->head, log->head);
    header_encode(next, block);
    return (struct storm_io){.op = STORM_WRITE,
                             .offset = header_offset(next),
                             .length = LOG_BLOCK,
                             .data = block};
}

int ring_commit(struct log *log, struct header *next, struct storm_error *error)
{
    uint8_t block[LOG_BLOCK];
    struct storm_io like = encode_next(log, next, block);

    /* Even within the lease, or this could wipe out a newcomer's claim. */
    log->held_at = 0;
    if (write_held(log, run_on_headers, &like, error) < 0)
        return -error->code;
    log->header = *next;
    return 0;
}

/* ---- Who holds it ---- */

static int check_holder(struct log *log, struct storm_error *error)
{
    uint64_t asked_at = storm_now();
    struct header found;
    int err = ring_read_header(log, &found, error);

    if (err < 0 && err != -ENODATA)
        return err;
    /* 0 is this relay's own last word, whose answer was lost. */
    if (err == 0 && found.id == log->header.id &&
        (found.holder == log->holder ||
         (!found.holder && found.generation == log->header.generation + 1))) {
        log->held_at = asked_at;
        log->held_losses = storm_cache_losses();
    } else {
        log->is_lost = true;
    }
    return 0;
}

int ring_hold(struct log *log, struct storm_error *error)
{
    bool is_sure = log->held_at && storm_now() < log->held_at + LEASE_MS &&
                   log->held_losses == storm_cache_losses();

    if (!is_sure && !log->is_lost && check_holder(log, error) < 0)
        return -error->code;
    if (log->is_lost)
        return storm_fail(error, ESTALE,
                          "another relay has taken the log, or it was wiped");
    return 0;
}

int ring_take(struct log *log, struct storm_error *error)
{
    struct header next = log->header;
    bool was_held = next.holder;
    uint8_t block[LOG_BLOCK];

    while (!log->holder)
        if (getrandom(&log->holder, sizeof log->holder, 0) < 0)
            abort();
    next.holder = log->holder;
    log->held_losses = storm_cache_losses();

    struct storm_io like = encode_next(log, &next, block);
    int err = run_on_headers(log, &like);
    if (err < 0)
        return fail_to("write to", err == -ECANCELED ? -EAGAIN : err, error);
    log->header = next;
    if (was_held)
        fiber_sleep(2 * LEASE_MS);
    return ring_hold(log, error);
}
