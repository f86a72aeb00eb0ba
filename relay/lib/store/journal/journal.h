/* The journal's sequence, and the room in its rings. */
#pragma once

#include "record.h"

#define LEAST_RING_SIZE (16 * KIB)
#define MAX_COPIES (POOL_MAX_PARITY + 1)

/* How far the journal had got, at some moment. A position counts the bytes
 * that a ring has been given in this run. */
struct journal_mark {
    uint64_t sequence;
    uint64_t positions[POOL_MAX_MEMBERS];
};

struct journal {
    struct pool *pool;
    /* Random, so that neither an earlier run's record nor a guest's data in a
     * payload can pass for a record. */
    uint64_t id;
    bool is_open; /* The durable root is known, and names this id. */

    struct journal_mark issued;
    struct journal_mark applied; /* These have ended, and all before them. */
    struct journal_mark covered; /* The durable root has these. */
    uint64_t flushed;
};

/* Where one record goes. */
struct journal_seat {
    unsigned count;
    struct ring_place places[MAX_COPIES];
    uint64_t ends[MAX_COPIES];
};

uint64_t journal_new_id(struct journal *journal);
/* The most that a record may take. */
uint32_t journal_record_limit(const struct journal *journal);
/* Whether some ring is over half full. */
bool journal_is_pressed(const struct journal *journal);

/* Chooses rings that have room for any record, if there are enough. */
bool journal_find_seat(struct journal *journal, struct journal_seat *seat);
/* Writes the next record to them. */
void journal_append(struct journal *journal, struct journal_seat *seat,
                    const struct entry *entries, size_t count,
                    pool_done_fn *done, void *context);
/* The oldest record in flight has ended. */
void journal_apply(struct journal *journal, const struct journal_seat *seat);
