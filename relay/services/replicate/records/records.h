/* Keeps one record durable on a state file, or on witnesses that vote.
 * doc/source/contributor/records.rst has the format, and why it is safe.
 *
 * All of it runs on the loop. No callback runs inside one of these calls, and
 * each may make any of them but records_free. */
#pragma once

#include <storm/service.h>

#include "record.h"

/* How much of a witness is used: the size to give a state file. */
#define RECORDS_SIZE (288 << 10)

struct records;

enum witness_state {
    WITNESS_JOINING,
    WITNESS_VOTING,
    WITNESS_FAILED,
    WITNESS_RETIRED,
};

struct witness_status {
    const char *name;
    enum witness_state state;
    const char *reason; /* Why it has failed; else empty. */
};

/* None may be NULL. They run once the records are open or forced. */
struct records_hooks {
    /* records_is_durable and records_allow may now say yes to more. */
    void (*committed)(void *context);
    /* A witness has failed, is voting after a failure, or has retired. */
    void (*witness_changed)(void *context, const struct witness_status *status);
    /* records_trouble has changed. */
    void (*trouble_changed)(void *context);
    /* Another relay has the records. Nothing is committed from now on. */
    void (*fenced)(void *context, const char *why);
};

/* A witness that takes longer than timeout_ms over a request has failed. */
struct records *records_new(uint64_t timeout_ms,
                            const struct records_hooks *hooks, void *context);
/* Either records_close is done, or nothing was started. */
void records_free(struct records *records);

/* Before all that follows. At most RECORD_WITNESSES, with names that fit in
 * RECORD_NAME_SIZE and differ. A leg must have been taken, with
 * records_leg_changed and these records as its callback. */
void records_add_leg(struct records *records, const char *name,
                     struct storm_disk *leg);
void records_add_file(struct records *records, const char *name,
                      struct storm_disk *file);
void records_leg_changed(void *records);
/* The witness of this name, if there is one, gives up its vote. */
void records_retire(struct records *records, const char *name);

enum records_outcome {
    RECORDS_OK,
    RECORDS_NONE,     /* Every witness was read, and is blank. */
    RECORDS_UNPROVEN, /* error says why: EAGAIN if waiting may help. */
};

/* error is NULL for RECORDS_OK. */
typedef void records_done_fn(void *context, enum records_outcome outcome,
                             const struct storm_error *error);

/* One of these three at a time. Each waits until every witness has answered,
 * failed or run out of time. Any of them may follow a read, or an open that
 * failed. */

/* Finds the current record, and writes nothing. */
void records_read(struct records *records, records_done_fn *done,
                  void *context);
/* Finds it, and takes the witnesses over from any relay before. Commits may
 * follow. Writes nothing unless the record is proven. */
void records_open(struct records *records, records_done_fn *done,
                  void *context);
/* Makes the draft the current record, whatever records the witnesses hold. It
 * must reach all that are not retired, and refuses one that holds other data.
 * Commits may follow. */
void records_force(struct records *records, records_done_fn *done,
                   void *context);

/* After a read or an open: the newest record that was seen, even if it is not
 * proven, or NULL. */
const struct record *records_newest(const struct records *records);
/* Likewise: whether any witness belongs to a volume, even with no record. */
bool records_exist(const struct records *records);

/* Yours to edit. A read or an open that succeeds fills it in. It stays at one
 * address. */
struct record *records_draft(struct records *records);

/* Starts to make the draft durable as it is now, and returns a ticket. Commits
 * that come while one is under way are written as one. A commit waits for as
 * long as too few witnesses answer.
 *
 * After a crash, the next relay finds the last durable record or ANY that was
 * committed after it. So commit only what is true already, and rely on it only
 * once it is durable. */
uint64_t records_commit(struct records *records);
bool records_is_durable(const struct records *records, uint64_t ticket);
const struct record *records_durable(const struct records *records);

/* Whether a write may be sent: record_allows holds for the draft, and for every
 * record that the next relay might find. The durable one alone does not tell,
 * since a commit that clears the intent may be on its way. */
bool records_allow(const struct records *records, uint64_t offset,
                   uint64_t length);
/* Asks for that: record_intend on the draft, and a commit unless one that is
 * under way will do. Returns records_allow. Ask again after `committed`. */
bool records_intend(struct records *records, uint64_t offset, uint64_t length);

/* Why a commit would have to wait for a witness to come back, or NULL. */
const char *records_trouble(const struct records *records);
/* Those that were added, then voters that were not. False past the last. The
 * texts last until control returns to the loop. */
bool records_witness(const struct records *records, size_t index,
                     struct witness_status *status);

/* In any state. Lets witnesses that answer promptly catch up, and gives up on
 * the rest: wait for the last ticket first. No hook runs after this call, nor
 * does the done of a read, open or force. */
void records_close(struct records *records, storm_callback_fn *done,
                   void *context);
