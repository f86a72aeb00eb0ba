/* What all parts of the pool share.
 *
 * A member is a disk that the pool was given. A seat is a slot of the store.
 * A member takes a seat by its badge, so any leg may turn out to be any slot.
 *
 * These hold at every moment:
 *
 * 1. A live member has done every write to its seat that has ended. What it may
 *    yet lose is in the seat's backlog.
 * 2. A write or flush ends without a member only once a durable superblock says
 *    that this member may lack something.
 * 3. A superblock is durable when a write quorum has both copies of it, of the
 *    members that it lists and of those that the last durable one lists.
 * 4. Nothing succeeds unless a read quorum has shown this relay's claim, either
 *    since it ended or within the lease. An opener claims a write quorum, and
 *    waits out the lease, before it believes what it reads.
 *
 * A part that changes something calls pool_wake, and then each part looks for
 * what it can do next: see advance in pool.c.
 */
#pragma once

#include "label.h"
#include "parity.h"
#include "store/base.h"
#include "store/fiber.h"

#define HEARTBEAT_MS 500
#define LEASE_MS 1500
#define REASON_SIZE 256
/* Of a plain disk, as a member. */
#define DISK_NAME "the volume"
/* Those that are given, and those that only the superblock or retire= name. */
#define MAX_KNOWN (3 * POOL_MAX_MEMBERS)

/* One request to a member. */
struct command {
    void (*done)(struct command *command, int err);
    struct member *member;
    uint64_t sent_at, epoch;
    TAILQ_ENTRY(command) link;
};

enum standing {
    STANDING_AWAY,      /* Not connected, or not yet surveyed. */
    STANDING_SURVEYED,  /* It waits for the superblock to be chosen. */
    STANDING_STRANGER,  /* It has no seat, and may be blank. */
    STANDING_REFUSED,   /* It cannot join, and is left alone. */
    STANDING_CANDIDATE, /* It may be overwritten, and waits for a seat. */
    STANDING_JOINING,   /* It has a new badge, for the next superblock. */
    STANDING_READABLE,  /* It has a seat, but gets no writes. */
    STANDING_LIVE,
};

/* What the start of a member held. */
struct survey {
    bool is_empty, is_later_format, has_bad_sector, is_label_unread;
    bool has_label, has_badge; /* The superblock has the badge too. */
    struct label label;
    uint8_t *super; /* Its newest valid one, or NULL. */
    struct stamp stamp;
    bool is_unclean;
    unsigned parity, worse_copy;
};

struct member {
    struct pool *pool;
    char name[POOL_NAME_SIZE];
    struct storm_disk *disk; /* NULL if it was not given. */
    struct member *next;     /* Of those that were. */
    bool is_leg, is_retiring;

    enum standing standing;
    unsigned slot;  /* Or NO_SLOT. */
    uint64_t epoch; /* Rises whenever what it has done stops counting. */
    char reason[REASON_SIZE];
    bool was_tried;     /* A survey has ended, one way or the other. */
    bool was_wiped;     /* Its label became zeroes while it was connected. */
    bool may_overwrite; /* A person has asked for its rebuild. */
    uint64_t failed_at, retry_at, live_at;
    unsigned failures; /* In a row. */

    void (*step)(struct member *member); /* What its fiber does, or NULL. */
    uint64_t step_epoch;
    struct survey survey;
    struct label label;  /* What it is known to hold. */
    struct stamp stamp;  /* Both copies were written since it became live. */
    unsigned worse_copy; /* The one to overwrite first. */
    uint64_t rival_at;   /* When another relay's claim was found on it. */

    TAILQ_HEAD(, command) commands; /* Open ones, oldest first. */
    uint64_t latency, cache_losses;

    /* The last heartbeat that showed this relay's claim. */
    uint64_t asked_at, answered_at;
    bool was_slow;

    /* For status.c. */
    bool is_announced;
    uint64_t announced_reason; /* A hash. */
    enum member_state announced;
    uint64_t reads, writes, damaged_blocks;
};

struct seat {
    struct pool *pool;
    struct member *holder; /* Readable or live, or NULL. */
    uint64_t away_since;
    int refusal; /* The error that its holder keeps giving for writes. */

    /* For backlog.c. */
    TAILQ_HEAD(, piece) backlog; /* Oldest first. */
    uint64_t bytes, clock;
    uint64_t covered; /* The flush under way is for up to this on the clock. */
    unsigned held, sent, unflushed, flushes;
    bool is_flushing;
    struct command flush;

    uint64_t doubt; /* The ticket of the scrub that it needs, or 0. */
    /* Its ring may have a gap until so many roots have been given. The second
     * is for what the backlog can make good. */
    uint64_t gap_until, backlog_gap_until;
    uint32_t durable_flags;
    bool is_emptied; /* It is to leave, and holds nothing. */
};

struct pool {
    struct pool_config config;
    struct pool_counters counters;
    bool is_running, is_open, is_read_only, is_salvage, is_resuming;
    bool is_to_erase, is_erasing, has_given_up;
    char fenced[REASON_SIZE]; /* Why it writes no more, or empty. */

    struct storm_timer *timer; /* From the open or format until the close. */
    uint64_t wake_at;
    struct condition advanced;
    unsigned fibers;

    size_t given, known; /* Members with a disk come first. */
    struct member *members[MAX_KNOWN];
    struct seat seats[POOL_MAX_MEMBERS];
    slot_set readable, live; /* The second is part of the first. */
    slot_set retiring;
    uint64_t changes; /* Rises when any seat's contents may have changed. */
    uint64_t stalled_at;
    struct member *joiner; /* They join one at a time. */

    /* The newest superblock, which may not be durable yet. */
    bool has_table, was_clean;
    struct table table;
    bool is_table_dirty;
    uint8_t *published; /* As members are to get it, or NULL. */
    size_t published_length;
    unsigned published_layout;
    uint64_t roots_given, roots_published;

    /* What the last durable one says. */
    struct {
        struct stamp stamp;
        slot_set members;
        slot_set takers; /* Of new blocks. */
        unsigned layout;
        uint64_t roots;
    } durable;
    struct pool_shape shape;

    /* For lease.c. */
    struct claim claim;           /* All zeroes until members may be written. */
    uint64_t highest_term;        /* On any member. */
    uint64_t term;                /* Once a superblock of it is durable. */
    bool is_claiming, is_claimed; /* Claimed: superblocks may be written. */
    uint64_t claim_again_at;
    uint64_t confirmed_at, heard_at, confirm_after;

    STAILQ_HEAD(, order) ended; /* Writes that wait for the lease. */

    uint64_t ticket, moves_ticket;
    uint64_t told[10]; /* What `changed` last ran for. */

    /* For rows.c. */
    struct code *codes[POOL_MAX_WIDTH + 1];
    uint32_t chance[256];
    unsigned chance_left;
};

/* Those that were given. */
#define EACH_MEMBER(each, pool)                                                \
    for (struct member *each = (pool)->members[0]; each; each = each->next)

/* Has advance run in this turn of the loop. */
void pool_wake(struct pool *pool);
/* Whether that time has come. If not, wakes then. Ask anew in each advance. */
bool pool_is_time(struct pool *pool, uint64_t when);
/* Fiber. Waits for the next advance. Returns false, at once, past a deadline.
 */
bool pool_wait(struct pool *pool, uint64_t deadline);

/* The member of that name, given or not, or NULL. */
struct member *pool_find(const struct pool *pool, const char *name);
/* Adds one that is not known yet. disk may be NULL. */
struct member *pool_enlist(struct pool *pool, const char *name,
                           struct storm_disk *disk);

/* Of so many members, how many a writer needs, and how many are sure to include
 * one of those. */
unsigned write_quorum(unsigned members, unsigned parity);
unsigned read_quorum(unsigned members, unsigned parity);
/* Whether the set is enough to make a superblock durable. */
bool pool_is_quorum(const struct pool *pool, slot_set set);
/* Whether so many are away that a bad shard of parity would not show. */
bool pool_is_blind(const struct pool *pool);
/* How long a request waits for a member. */
uint64_t pool_patience(const struct pool *pool);
/* Whether a member that has no seat may yet take one. */
bool pool_awaits_member(const struct pool *pool);

static inline unsigned seat_slot(const struct seat *seat)
{
    return seat - seat->pool->seats;
}

static inline bool seat_is_live(const struct seat *seat)
{
    return seat->holder && seat->holder->standing == STANDING_LIVE;
}

/* Asks for a scrub that begins after now. */
void seat_doubt(struct seat *seat);
/* When a record that is missing now no longer matters: see gap_until. */
uint64_t pool_gap_end(const struct pool *pool);
/* What a superblock must say of it now: enum entry_flag. */
uint32_t seat_flags(const struct seat *seat);

/* Where a row begins on each member. */
uint64_t row_offset(const struct pool_shape *shape, uint64_t row);
/* How many rows fit on a disk of this size. */
uint64_t rows_within(const struct pool_shape *shape, uint64_t size);
void fill_at_random(void *bytes, size_t length);
