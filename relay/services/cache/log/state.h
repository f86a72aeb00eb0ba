/* What the parts of the log share. Two fibers do the work: one appends, and one
 * drains. Only the second writes to the disk below, or to the header. */
#pragma once

#include "format.h"
#include "log.h"
#include "store/fiber.h"

/* It bounds the index, and how many seeks a drain can take. */
#define MOST_ENTRIES 65536
#define EARLY_WITNESSES 32

struct pause {
    uint64_t position; /* To drain to first. */
    void (*done)(void *context, int err);
    void *context;
    TAILQ_ENTRY(pause) link;
};

struct log {
    struct log_config config;
    const struct storm_run *run;
    struct storm_disk *below, *disk;
    enum {
        LOG_UNUSED,  /* Requests go round it, and it holds none. */
        LOG_READING, /* Reads see what it holds, and nothing is written. */
        LOG_SERVING,
        LOG_CLOSED,
    } mode;
    bool is_closing;
    bool is_appending; /* Its fiber has not ended. */
    storm_callback_fn *closed;
    void *closed_context;

    /* ring.c */
    struct header header; /* As it was last committed, but for its witnesses. */
    uint64_t holder;
    uint64_t held_at,
        held_losses; /* When the header was last seen to be ours. */
    bool is_lost;

    uint64_t head, entries;
    uint64_t zero_bytes; /* What its zeroes cover. */
    uint64_t last;       /* The position of the newest record. */
    struct extents index;
    uint32_t *sums; /* For each sector of the ring. */

    /* overlay.c */
    TAILQ_HEAD(, overlay) reads; /* Those that read the ring, oldest first. */

    /* append.c */
    TAILQ_HEAD(, waiting) waiting;
    struct condition to_append;
    struct storm_timer *watch;
    bool is_doubtful; /* A record that failed may lie at the head. */
    struct storm_error append_trouble;
    uint64_t appended_at, dirty_since;

    /* drain.c */
    struct condition to_drain;
    uint64_t goal; /* It drains without a break until the tail is here. */
    uint64_t
        whole_from; /* Before this tail, the disk below is of no one moment. */
    bool is_unsure; /* The disk below may have part of a batch. */
    bool is_draining;
    struct storm_error drain_trouble;
    TAILQ_HEAD(, pause) pauses;
    unsigned paused;
    uint64_t drained_bytes;

    /* witnesses.c */
    VECTOR(uint64_t) nominees;
    uint64_t sworn, sworn_at;

    /* commands.c */
    struct storm_timer *pause_timer;
    bool has_pause_order; /* It is draining for the command. */
    bool is_paused_by_command;
};

static inline bool log_is_empty(const struct log *log)
{
    return log->header.tail == log->head;
}

static inline uint64_t log_used(const struct log *log)
{
    return log->head - log->header.tail;
}

/* Lets reads find a record that is in the ring, at the head. */
void log_enter(struct log *log, const struct record *record,
               const uint8_t *bytes);
/* Keeps what has last gone wrong with appending or draining, and tells of each
 * change. now is NULL once it works. */
void log_note_trouble(struct log *log, struct storm_error *trouble,
                      const struct storm_error *now);
/* For a request that a fiber waits for with errands. It frees the request. */
void errand_io_done(void *errands, struct storm_io *io, int err);

static inline uint32_t *log_sum_at(const struct log *log, uint64_t position)
{
    return &log->sums[position % log->header.ring_size / SECTOR];
}
