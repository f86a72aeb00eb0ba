/* Reads and writes one witness, a job at a time. It decides nothing. */
#pragma once

#include <storm/service.h>

#include "format.h"

enum holding {
    HOLDS_UNREAD, /* Its last job failed, or its connection has ended since. */
    HOLDS_NOTHING,
    HOLDS_LABEL,
    HOLDS_DAMAGE,  /* Ours, but its label is damaged or gone. */
    HOLDS_UNKNOWN, /* Records that this version cannot read. */
    HOLDS_OTHER_DATA,
};

struct witness;
typedef void witness_fn(void *context, struct witness *witness);
typedef void witness_step_fn(struct witness *witness,
                             const struct storm_io *io);

struct witness {
    char name[RECORD_NAME_SIZE];
    struct storm_disk *disk;
    bool is_leg;
    uint64_t timeout_ms;
    /* A job has ended, the witness was lost, or it is no longer busy. */
    witness_fn *changed;
    void *context;

    /* What was found. All but the first two are for HOLDS_LABEL. */
    enum holding holding;
    struct storm_error trouble; /* Why it is HOLDS_UNREAD. */
    struct label label;
    struct claim claims[BANKS]; /* The term is 0 where there is none. */
    /* As of the last look: the newest of the label's set, or else of the set
     * that this superseded. */
    bool has_snapshot;
    struct snapshot snapshot;

    /* Private. */
    int newest_slot, slot;
    struct claim claim;
    bool is_looking, is_awaited, is_submitted;
    witness_step_fn *step; /* NULL if there is no job, or it was given up. */
    struct storm_timer *deadline;
};

/* The first six fields are filled in, and the rest are zero. */
void witness_start(struct witness *witness);
void witness_stop(struct witness *witness);
void witness_leg_changed(struct witness *witness);

/* A request that was given up keeps it busy until that is back. */
bool witness_is_busy(const struct witness *witness);
void witness_give_up(struct witness *witness, const char *why);

/* The jobs. Each ends by reading the label and the claims, and takes a witness
 * that is not busy. */

/* Reads all that it holds. */
void witness_look(struct witness *witness);
void witness_glance(struct witness *witness);
/* Writes the label, unless it is NULL, and a claim. Then looks. */
void witness_claim(struct witness *witness, const struct label *label,
                   uint64_t term, uint64_t relay);
/* Writes an encoded snapshot in the term of the last claim. */
void witness_store(struct witness *witness, const uint8_t *bytes,
                   size_t length);

/* The snapshot, if it is of the label's set. */
const struct snapshot *witness_record(const struct witness *witness);
/* The latest of its claims and its record; 0 if there is none. */
uint64_t witness_term(const struct witness *witness);
bool witness_is_claimed(const struct witness *witness, uint64_t term,
                        uint64_t relay);
/* Why a witness with no record has none: words that follow its name. */
const char *witness_lack(const struct witness *witness);
