/* A request on its way through the mirror, and how it waits.
 *
 * A request takes steps. A step that cannot be taken yet holds the request, and
 * is tried again whenever something has changed. Only a held request can be
 * aborted or time out: otherwise a copy has its buffer. */
#pragma once

#include "volume.h"

struct request;
typedef void request_step_fn(struct request *request);

struct request {
    struct volume *volume;
    struct storm_io *io;
    bool is_own; /* The service made it, and nobody waits for it. */
    uint64_t deadline;

    struct range_claim claim;
    bool has_claim;
    request_step_fn *when_locked, *step;
    request_step_fn *give_up; /* If not NULL, runs before it is cancelled. */
    bool is_held;
    uint64_t round; /* Of requests_advance, when it was last held. */
    TAILQ_ENTRY(request) link;

    /* What each copy has answered, which counts only in that epoch of its. */
    struct answer {
        uint64_t epoch;
        int err;
        struct part *part; /* While it is awaited. */
    } answers[RECORD_COPIES];
    unsigned open_parts;

    struct mend *mend; /* That a read waits for. */
    bool is_counted;   /* The flush that volume.flushes has open. */
    bool was_sent;
    uint64_t failed_flushes; /* The volume's, when it was first sent. */
};

struct request *request_new(struct volume *volume, struct storm_io *io);
/* Takes the step once the range is locked: shared, for a read. */
void request_lock(struct request *request, request_step_fn *step);
void request_unlock(struct request *request);
void request_hold(struct request *request, request_step_fn *step);
/* Takes it from among the held, if it is there. */
void request_resume(struct request *request);
void request_end(struct request *request, int err);

/* Notes the answer of a part. */
void request_note(struct request *request, struct copy *copy, int err);
/* The copies that have done it, and those that have failed to. */
uint32_t request_done_by(const struct request *request);
uint32_t request_failed_by(const struct request *request);
/* Why the first copy of the set has failed. */
int request_error(const struct request *request, uint32_t set);

/* Tries the step of each held request, or cancels it. */
void requests_advance(struct volume *volume);
