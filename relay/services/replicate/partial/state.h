/* What the data path for partial copies is made of. From the top down:
 *
 *   partial.c    its life, and what the view tells
 *   sweep.c      brings a copy up to date;  verify.c only compares
 *   admission.c  lets a copy join, if kinship.c finds it of the original
 *   requests.c   passes the guest's requests to the original, then the copies
 *   arrears.c    fetches what a commit has made wanted
 *   sentinels.c  notices an original that has lost what it held
 *   chunk.c      reads and writes some wanted bytes
 *   copy.c       one copy: its requests, its state, and what it lacks
 *   trail.c      remembers some bytes that a disk must hold
 *   choice.c     tells which bytes are wanted
 */
#pragma once

#include "choice.h"
#include "flow/pace.h"
#include "flow/ranges.h"
#include "join.h"
#include "partial.h"
#include "trail.h"

/* Something to be done later. */
struct waiter {
    void (*resume)(struct waiter *waiter);
    /* Of one that waits for demotions: */
    const struct storm_io *io; /* That it serves, or NULL. */
    uint64_t deadline;
    int err; /* If it has given up. */
    TAILQ_ENTRY(waiter) link;
};

/* Work that a copy must have done by some time. */
struct deadline {
    uint64_t time;
    TAILQ_ENTRY(deadline) link;
};

struct partial_copy {
    struct partial *partial;
    size_t index;
    struct storm_disk *leg; /* NULL if there is no such copy. */

    enum {
        COPY_OUT,
        COPY_JOINING,
        COPY_LIVE, /* It is sent writes. */
    } phase;
    uint64_t failures; /* To tell that it has failed meanwhile. */
    uint64_t vetted_failures;
    /* It was last given out as in-sync. It may stay so with doubts, for as long
     * as nothing is written: when the original dies, the copy is still whole.
     */
    bool is_whole;
    bool has_doubts;  /* Until all that it has missed has been swept. */
    bool is_precious; /* It holds what a damaged original must not overwrite. */
    bool is_kin;      /* From here on, the sentinels vouch for the original. */
    bool is_vetting, is_sweeping, is_held;

    struct spans missed;
    struct spans
        unread; /* Missed too, but the original has failed to give it. */
    /* What it would lose with its cache: until a flush begins, and ends. */
    struct spans unflushed, flushing;
    bool is_flushing;
    struct trail trail;
    uint64_t total, repaired;

    TAILQ_HEAD(deadlines, deadline) deadlines; /* Soonest first. */
    struct storm_timer *patience, *sweep_timer;
};

struct partial {
    struct partial_host host;
    struct storm_disk *original;
    uint64_t size;
    struct storm_view *view;
    struct choice *choice;
    struct sentinels *sentinels;
    struct partial_copy copies[PARTIAL_MAX_COPIES];
    bool is_lost; /* The original is. */

    /* A write has its range from before the original until after the copies. */
    struct range_lock lock;
    struct pace pace;

    /* Writes that the original has done, in that order. */
    STAILQ_HEAD(, request) landed;
    struct request *barrier; /* The commit that they wait behind. */
    bool is_pumping;
    /* What the view has told since a write last came back. */
    bool is_updated, is_reindexed;
    struct spans claimed;
    struct storm_timer *update_timer;

    /* Copies that are no longer whole, of which the record does not know yet;
     * and what waits for that. */
    unsigned demotions;
    TAILQ_HEAD(, waiter) waiters;
    struct storm_timer *waiters_timer;

    struct join work; /* All in the background, which quiesce waits for. */
    bool is_closing;
    struct storm_timer *quiet_timer;
    storm_callback_fn *quiet;
    void *quiet_context;
};

#define EACH_COPY(copy, partial)                                               \
    for (struct partial_copy *copy = (partial)->copies;                        \
         copy < (partial)->copies + PARTIAL_MAX_COPIES; copy++)                \
        if (copy->leg)

static inline void work_begin(struct partial *partial)
{
    partial->work.pending++;
}

static inline void work_end(struct partial *partial)
{
    join_end(&partial->work, 0);
}

static inline bool is_indexing(const struct partial *partial)
{
    return storm_view_condition(partial->view) == STORM_VIEW_INDEXING;
}

static inline struct span span_of(const struct storm_io *io)
{
    return (struct span){io->offset, io->offset + io->length};
}
