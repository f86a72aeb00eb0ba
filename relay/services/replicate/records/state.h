/* What opening.c, voting.c and records.c share. */
#pragma once

#include "proof.h"
#include "records.h"
#include "witness.h"

enum phase {
    IDLE,
    SURVEYING,
    CLAIMING,
    PROPOSING,
    LIVE,
    FENCED,
};

enum aim {
    TO_READ,
    TO_OPEN,
    TO_FORCE
};

enum standing {
    OUT,
    LOOKING,
    VACANT, /* It may be labelled afresh. */
    JOINING,
    CLAIMED, /* It bears this relay's claim, and takes its snapshots. */
};

/* A witness, and where it stands with this relay. */
struct seat {
    struct witness witness;
    struct records *records;
    enum standing standing;
    bool is_retired;
    bool is_working; /* The end of a job is awaited. */
    uint64_t id;     /* From JOINING on. */
    /* The sequence of the snapshot that it is being sent, of the last that it
     * has stored, and how many of its slots have that. */
    uint64_t sent, held;
    unsigned slots_held;
    char reason[sizeof(struct storm_error)]; /* Why it has failed. */
    enum witness_state announced;
};

struct records {
    uint64_t timeout_ms;
    struct records_hooks hooks;
    void *context;
    size_t count;
    struct seat *seats[RECORD_WITNESSES];

    enum phase phase;
    enum aim aim;
    records_done_fn *done;
    void *done_context;
    bool is_in_use, has_newest;

    uint64_t relay, last_id;
    uint64_t previous; /* The set that ours supersedes. */
    /* Every snapshot that is issued has these as its voters. */
    struct voters voters;

    /* A record passes through these in turn. */
    struct record draft, wanted;
    struct snapshot issued, durable;
    uint64_t wanted_ticket, issued_ticket, durable_ticket;
    uint8_t encoded[SLOT_SIZE]; /* What was issued. */
    size_t encoded_length;

    struct storm_error trouble; /* Its code is 0 while there is a quorum. */
    bool is_commit_untold, is_trouble_untold, is_fence_untold;
    struct storm_timer *soon, *heartbeat;

    bool is_closing;
    storm_callback_fn *closed;
    void *closed_context;
};

#define EACH(one, records)                                                     \
    for (struct seat *const *at_ = (records)->seats, *one;                     \
         at_ < (records)->seats + (records)->count && (one = *at_); at_++)

/* ---- seat.c ---- */

uint64_t new_id(struct records *records);
/* Gives the issued snapshot the next sequence, and encodes it. */
void issue(struct records *records);

void seat_look(struct seat *seat);
void seat_glance(struct seat *seat);
/* With an id it is labelled afresh; with 0 it keeps its label. */
void seat_claim(struct seat *seat, uint64_t id);
void seat_store(struct seat *seat);
void seat_fail(struct seat *seat, const char *reason);
/* At the end of any job but a look: whether it still bears its label, and no
 * claim as late as this relay's but that. If so it is CLAIMED. */
bool seat_confirm(struct seat *seat);
/* Those that are CLAIMED, and hold at least this sequence. */
void seats_holding(const struct records *records, uint64_t sequence,
                   struct voters *present);

/* ---- opening.c: the phases before LIVE ---- */

void opening_begin(struct records *records);
void opening_job_ended(struct seat *seat);
/* Returns true once it has ended, in phase IDLE or LIVE. */
bool opening_advance(struct records *records, struct proof *result);

/* ---- voting.c: LIVE ---- */

void voting_job_ended(struct seat *seat);
void voting_advance(struct records *records);
void voting_retry(struct seat *seat);
void voting_heartbeat(struct records *records);
enum witness_state voting_state(const struct seat *seat);
