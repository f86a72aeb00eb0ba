/* What the parts of a store share. */
#pragma once

#include "fiber.h"
#include "flow/ranges.h"
#include "io/twins.h"
#include "journal/journal.h"
#include "map/nodes.h"
#include "map/root.h"
#include "space/space.h"
#include "store.h"

TAILQ_HEAD(request_queue, request);

struct store_volume {
    struct store *store;
    unsigned number;
    uint64_t last_end; /* Of its last request, to tell a stream by. */
    LIST_ENTRY(store_volume) link;
};

/* The work that can be in trouble. */
enum job {
    JOB_CHECKPOINT,
    JOB_COLLECTION,
    JOB_REPAIR,
    JOB_COUNT,
};

struct store {
    struct store_config config; /* With the defaults filled in. */
    struct pool *pool;
    const struct pool_shape *shape;
    bool is_loaded, is_writer, is_closing;
    unsigned visitors;        /* Fibers that a close must wait for. */
    struct condition changed; /* Anything that a fiber may wait for. */

    /* The content: the trees of the last checkpoint, under the log. */
    struct catalogue catalogue;
    struct log log;
    struct journal journal;
    struct node_cache cache;
    struct space space;
    struct tally tally;

    /* Who holds pointers, by whether they began before the last mark. */
    uint64_t readers[2];
    unsigned epoch;
    uint64_t sweeps;

    /* Requests. */
    LIST_HEAD(, store_volume) attached;
    struct request_queue open, writes, flushes, unvouched, answered;
    struct range_lock ranges;
    STAILQ_HEAD(, batch) batches; /* In flight, oldest first. */
    uint64_t nodes_in_flight;     /* The most that they add to log.nodes. */
    struct twins twins;
    uint64_t flushing; /* The sequence that the open flush covers, or 0. */
    struct storm_timer *pump, *watch;
    bool is_watching;
    uint64_t last_write_ms, quiet_until_ms;

    /* Room. The clock ticks whenever there may be more of it to be had. */
    uint64_t clock;
    uint64_t placed_at;    /* When data last found room. */
    uint64_t reclaimed_at; /* When the last search for room began. */
    bool is_starved;       /* A write waits for the next. */
    uint64_t refused_at;   /* When one last failed. */
    bool is_room_unknown;  /* From some opens, until the first sweep. */
    uint64_t waste;        /* Dead blocks in live rows, as of the last sweep. */
    unsigned warned_percent;

    /* Upkeep. Whoever needs both locks takes collecting first. */
    struct fiber_lock collecting, checkpointing;
    bool is_in_doubt; /* The next opener may find this root, or an earlier. */
    unsigned leaving; /* The version that is being deleted, or NO_VERSION. */
    uint64_t awaited_sequence; /* By a checkpoint. */
    uint64_t retry_ms; /* When a checkpoint that failed is tried again. */
    struct storm_error troubles[JOB_COUNT];
    uint64_t fresh_nodes; /* Written since the last mark began. */
    bool has_swept;       /* Since free rows were last discarded. */
    bool is_checkpointing, is_scrubbing, is_repairing;
    unsigned movers;
    uint64_t blocks_to_move, verify_asked, verified;
    uint64_t scrubbed_for; /* verify_asked, when the last scrub began. */
    struct store_findings findings;
    struct store_findings verification; /* Without the scrub under way. */
    struct store_counters counters;
};

/* ---- Waking and waiting ---- */

/* Has the requests looked at, at the end of this turn. */
void store_kick(struct store *store);
/* Likewise, and wakes the fibers. */
void store_stir(struct store *store);

/* Around the work of a fiber. A store that is closing lets none in. */
int store_enter(struct store *store, struct storm_error *error);
void store_leave(struct store *store);
/* Runs work on a fiber of its own, which has entered and must leave. */
void store_employ(struct store *store, storm_callback_fn *work);
int store_check_open(const struct store *store, struct storm_error *error);

/* Another relay has the store. */
bool store_is_fenced(const struct store *store);
/* The milliseconds until the store counts as idle. */
uint64_t store_idle_in(const struct store *store);

/* ---- Reading ---- */

/* From pin to unpin, nothing is freed that the trees or the log point to. */
unsigned store_pin(struct store *store);
void store_unpin(struct store *store, unsigned pin);
/* After a read: has the rows repaired that it found damaged. */
void store_note_damage(struct store *store, const struct pool_block *blocks,
                       size_t count);

/* ---- Room ---- */

/* The reserve is what data may not use. Other work may use so many eighths. */
enum room_for {
    FOR_DATA = 0,
    FOR_NARROWING = 2, /* A repair that leaves less room than it found. */
    FOR_HOLES = 4,
    FOR_REPAIR = 6,
    FOR_COMPACTION = 7,
    FOR_CHECKPOINT = 8,
};

/* The blocks that may be placed, if the next checkpoint is to have room for all
 * that was written and for so many more nodes. Negative if it has not. */
int64_t store_room(const struct store *store, enum room_for purpose,
                   uint64_t more_nodes);
/* Whether a write has failed for want of room since data last found some. */
bool store_has_refused(const struct store *store);
/* In blocks before parity, as the status has them. */
uint64_t store_capacity(const struct store *store);
uint64_t store_used(const struct store *store);

/* ---- Telling ---- */

void store_event(const struct store *store, enum storm_severity severity,
                 const char *type, const struct storm_field *fields);
/* Words an error of the pool's: "cannot WHAT: why". */
int store_fail(const struct store *store, int err, const char *what,
               struct storm_error *error);
/* How a job ended. error is NULL for success. */
void store_note_outcome(struct store *store, enum job job,
                        const struct storm_error *error);
