#include "append.h"

#include "overlay.h"
#include "ring.h"
#include "witnesses.h"

#define WATCH_MS 100
/* This part of the log is kept for zeroes and discards, which may be the only
 * way to make room on the disk below. */
#define RESERVE_PART 16

struct waiting {
    struct storm_io *io;
    uint64_t logged;
    uint64_t taken; /* For the record that is on its way, */
    bool is_taken;  /* if that has it. */
    TAILQ_ENTRY(waiting) link;
};

static void end(struct log *log, struct waiting *waiting, int err)
{
    TAILQ_REMOVE(&log->waiting, waiting, link);
    storm_io_complete(waiting->io, err);
    free(waiting);
}

void append_submit(struct log *log, struct storm_io *io)
{
    /* All that has ended is durable. But a write that failed must not turn up
     * after a crash, so an empty record goes in its place. */
    if (io->op == STORM_FLUSH && !log->is_doubtful) {
        storm_io_complete(io, 0);
        return;
    }

    struct waiting *waiting = NEW(struct waiting);
    waiting->io = io;
    if (TAILQ_EMPTY(&log->waiting))
        storm_timer_start(log->watch, WATCH_MS);
    TAILQ_INSERT_TAIL(&log->waiting, waiting, link);
    condition_signal(&log->to_append);
}

void append_watch(void *context)
{
    struct log *log = context;
    struct waiting *waiting, *next;

    for (waiting = TAILQ_FIRST(&log->waiting); waiting; waiting = next) {
        next = TAILQ_NEXT(waiting, link);
        if (!waiting->is_taken && storm_io_is_aborted(waiting->io))
            end(log, waiting, -ECANCELED);
    }
    if (!TAILQ_EMPTY(&log->waiting))
        storm_timer_start(log->watch, WATCH_MS);
}

/* ---- One record ---- */

/* A zero takes no room in the ring, but may drain as slowly as a write. On a
 * disk that is full, it may make room. */
static bool has_enough_zeroes(const struct log *log,
                              const struct record *record)
{
    return record->zero_length >= record_limit(log->header.ring_size) ||
           (log->zero_bytes >= log->header.ring_size &&
            log->drain_trouble.code != ENOSPC);
}

/* Adds as much of a request as there is room for. */
static void take(struct log *log, struct record *record,
                 struct waiting *waiting)
{
    const struct storm_io *io = waiting->io;
    bool is_write = io->op == STORM_WRITE;
    uint64_t ring = log->header.ring_size;
    uint64_t room = excess(ring - (is_write ? ring / RESERVE_PART : 0),
                           log->head - overlay_oldest(log));
    uint64_t most_entries =
        MOST_ENTRIES - (is_write ? MOST_ENTRIES / RESERVE_PART : 0);

    room = MIN(room - room % LOG_BLOCK, record_limit(ring));
    if (room < LOG_BLOCK ||
        (io->op == STORM_ZERO && has_enough_zeroes(log, record)))
        return;
    waiting->taken = io->length - waiting->logged;
    if (io->op == STORM_FLUSH) {
        waiting->is_taken = true;
        return;
    }
    if (is_write)
        waiting->taken =
            MIN(waiting->taken, excess(room, LOG_BLOCK + record->data_length));
    if (!waiting->taken || record->count == RECORD_ENTRIES ||
        log->entries + record->count >= most_entries)
        return;
    waiting->is_taken = true;
    record_append(
        record,
        (struct extent){
            .offset = io->offset + waiting->logged,
            .length = waiting->taken,
            .op = io->op,
            .io_class = io->io_class <= STORM_CLASS_MAX ? io->io_class : 0,
            .hints = io->hints,
        });
}

/* Returns whether any request has a part in it. */
static bool compose(struct log *log, struct record *record)
{
    struct waiting *waiting;
    bool has_any = false;

    TAILQ_FOREACH(waiting, &log->waiting, link) {
        if (!storm_io_is_aborted(waiting->io))
            take(log, record, waiting);
        has_any |= waiting->is_taken;
    }
    return has_any;
}

static uint8_t *lay_out(const struct log *log, const struct record *record)
{
    uint8_t *bytes = storm_allocate(record_size(record));
    uint8_t *at = bytes + LOG_BLOCK;
    const struct waiting *waiting;

    TAILQ_FOREACH(waiting, &log->waiting, link)
        if (waiting->is_taken && waiting->io->op == STORM_WRITE)
            at = mempcpy(at, (uint8_t *)waiting->io->data + waiting->logged,
                         waiting->taken);
    record_seal(record, bytes);
    return bytes;
}

static void end_taken(struct log *log, int err)
{
    struct waiting *waiting, *next;

    for (waiting = TAILQ_FIRST(&log->waiting); waiting; waiting = next) {
        next = TAILQ_NEXT(waiting, link);
        if (!waiting->is_taken)
            continue;
        waiting->is_taken = false;
        waiting->logged += waiting->taken;
        if (err < 0 || waiting->logged == waiting->io->length)
            end(log, waiting, err);
    }
}

static void append(struct log *log, const struct record *record)
{
    uint8_t *bytes = lay_out(log, record);
    struct storm_error error;
    int err = ring_write(log, log->head, bytes, record_size(record), &error);

    log->is_doubtful = err < 0;
    log_note_trouble(log, &log->append_trouble, err < 0 ? &error : NULL);
    if (err == 0) {
        log_enter(log, record, bytes);
        for (size_t i = 0; i < record->count; i++)
            if (record->entries[i].op == STORM_WRITE)
                witnesses_nominate(log, record->entries[i].offset);
    }
    free(bytes);
    end_taken(log, err);
    condition_signal(&log->to_drain);
}

/* ---- All of them ---- */

static void wait_for_room(struct log *log)
{
    if (log->drain_trouble.code) {
        while (!TAILQ_EMPTY(&log->waiting))
            end(log, TAILQ_FIRST(&log->waiting), -log->drain_trouble.code);
        return;
    }
    condition_wait(&log->to_append, NEVER);
}

void append_run(struct log *log)
{
    struct record record = {.id = log->header.id};

    while (!log->is_closing) {
        record.position = log->head;
        record.count = record.data_length = record.zero_length = 0;
        if (compose(log, &record))
            append(log, &record);
        else if (!TAILQ_EMPTY(&log->waiting))
            wait_for_room(log);
        else
            condition_wait(&log->to_append, NEVER);
    }
    record = (struct record){.id = log->header.id, .position = log->head};
    if (log->is_doubtful)
        append(log, &record);
}
