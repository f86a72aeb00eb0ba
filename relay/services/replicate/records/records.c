/* The calls of records.h, and the telling of what has happened. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/random.h>

#include "state.h"

#define HEARTBEAT_MS 1000
#define CLOSING_MS 1000

static bool is_opening(const struct records *records)
{
    return records->phase > IDLE && records->phase < LIVE;
}

static struct witness_status status_of(const struct seat *seat)
{
    enum witness_state state = voting_state(seat);
    return (struct witness_status){seat->witness.name, state,
                                   state == WITNESS_FAILED ? seat->reason : ""};
}

static void tell_of_witness(struct seat *seat)
{
    struct records *records = seat->records;
    struct witness_status status = status_of(seat);
    bool is_news = status.state == WITNESS_VOTING
                       ? seat->announced == WITNESS_FAILED
                       : status.state != seat->announced;
    if (status.state == WITNESS_JOINING || !is_news || records->is_closing)
        return;
    seat->announced = status.state;
    records->hooks.witness_changed(records->context, &status);
}

/* Whether to call a hook now. An earlier hook may have closed the records. */
static bool is_due(const struct records *records, bool *is_untold)
{
    bool was_untold = *is_untold;
    *is_untold = false;
    return was_untold && !records->is_closing;
}

static void tell(struct records *records)
{
    const struct records_hooks *hooks = &records->hooks;
    if (is_due(records, &records->is_fence_untold))
        hooks->fenced(records->context, records->trouble.message);
    if (is_due(records, &records->is_commit_untold))
        hooks->committed(records->context);
    EACH(seat, records)
        tell_of_witness(seat);
    if (is_due(records, &records->is_trouble_untold))
        hooks->trouble_changed(records->context);
}

static void advance_opening(struct records *records)
{
    struct proof result;
    if (!opening_advance(records, &result))
        return;
    if (records->phase == LIVE) {
        voting_advance(records);
        EACH(seat, records)
            voting_retry(seat);
        storm_timer_start(records->heartbeat, HEARTBEAT_MS);
    }
    records->done(records->done_context, result.outcome,
                  result.outcome == RECORDS_OK ? NULL : &result.error);
}

static bool is_quiet(const struct records *records)
{
    EACH(seat, records)
        if (witness_is_busy(&seat->witness))
            return false;
    return true;
}

/* After whatever has happened outside a call of the service's. */
static void advance(struct records *records)
{
    if (is_opening(records))
        advance_opening(records);
    if (records->phase == LIVE)
        voting_advance(records);
    if (records->phase >= LIVE)
        tell(records);
    if (records->closed && is_quiet(records))
        storm_timer_start(records->soon, 0);
}

static void witness_changed(void *context, struct witness *witness)
{
    struct seat *seat = context;
    struct records *records = seat->records;
    bool was_working = seat->is_working;
    seat->is_working = false;
    if (witness->holding == HOLDS_UNREAD)
        seat_fail(seat, witness_lack(witness));
    else if (was_working && is_opening(records))
        opening_job_ended(seat);
    else if (was_working && records->phase == LIVE)
        voting_job_ended(seat);
    advance(records);
}

void records_leg_changed(void *context)
{
    struct records *records = context;
    EACH(seat, records)
        if (seat->witness.is_leg)
            witness_leg_changed(&seat->witness);
    if (records->phase != LIVE || records->is_closing)
        return;
    EACH(seat, records)
        if (seat->witness.holding == HOLDS_UNREAD)
            voting_retry(seat);
}

static void give_up(struct seat *seat)
{
    witness_give_up(&seat->witness, "is being closed");
    seat->is_working = false;
    seat->standing = OUT;
}

static void heartbeat(void *context)
{
    struct records *records = context;
    if (records->is_closing) {
        records->phase = IDLE;
        EACH(seat, records)
            give_up(seat);
    } else if (records->phase == LIVE) {
        voting_heartbeat(records);
        storm_timer_start(records->heartbeat, HEARTBEAT_MS);
    }
    advance(records);
}

static void soon(void *context)
{
    struct records *records = context;
    storm_callback_fn *closed = records->closed;
    if (closed && is_quiet(records)) {
        records->phase = IDLE;
        records->closed = NULL;
        closed(records->closed_context);
    } else {
        advance(records);
    }
}

struct records *records_new(uint64_t timeout_ms,
                            const struct records_hooks *hooks, void *context)
{
    struct records *records = storm_allocate(sizeof *records);
    memset(records, 0, sizeof *records);
    records->timeout_ms = timeout_ms;
    records->hooks = *hooks;
    records->context = context;
    records->soon = storm_timer_new(soon, records);
    records->heartbeat = storm_timer_new(heartbeat, records);

    uint64_t seed;
    if (getrandom(&seed, sizeof seed, 0) != sizeof seed)
        abort();
    records->last_id = seed >> 1; /* Ids count up, and none may be 0. */
    return records;
}

void records_free(struct records *records)
{
    EACH(seat, records) {
        witness_stop(&seat->witness);
        free(seat);
    }
    storm_timer_free(records->soon);
    storm_timer_free(records->heartbeat);
    free(records);
}

static void add(struct records *records, const char *name,
                struct storm_disk *disk, bool is_leg)
{
    assert(records->count < RECORD_WITNESSES && records->phase == IDLE);
    assert(*name && strlen(name) < RECORD_NAME_SIZE);
    struct seat *seat = storm_allocate(sizeof *seat);
    memset(seat, 0, sizeof *seat);
    seat->records = records;

    struct witness *witness = &seat->witness;
    strcpy(witness->name, name);
    witness->disk = disk;
    witness->is_leg = is_leg;
    witness->timeout_ms = records->timeout_ms;
    witness->changed = witness_changed;
    witness->context = seat;
    witness_start(witness);
    records->seats[records->count++] = seat;
}

void records_add_leg(struct records *records, const char *name,
                     struct storm_disk *leg)
{
    add(records, name, leg, true);
}

void records_add_file(struct records *records, const char *name,
                      struct storm_disk *file)
{
    add(records, name, file, false);
}

static struct seat *find(const struct records *records, const char *name)
{
    EACH(seat, records)
        if (!strcmp(seat->witness.name, name))
            return seat;
    return NULL;
}

void records_retire(struct records *records, const char *name)
{
    struct seat *seat = find(records, name);
    if (seat)
        seat->is_retired = true;
}

static void begin(struct records *records, enum aim aim, records_done_fn *done,
                  void *context)
{
    assert(records->count && records->phase == IDLE && !records->is_closing);
    records->aim = aim;
    records->done = done;
    records->done_context = context;
    records->relay = new_id(records);
    opening_begin(records);
    storm_timer_start(records->soon, 0);
}

void records_read(struct records *records, records_done_fn *done, void *context)
{
    begin(records, TO_READ, done, context);
}

void records_open(struct records *records, records_done_fn *done, void *context)
{
    begin(records, TO_OPEN, done, context);
}

void records_force(struct records *records, records_done_fn *done,
                   void *context)
{
    begin(records, TO_FORCE, done, context);
}

const struct record *records_newest(const struct records *records)
{
    return records->has_newest ? &records->durable.record : NULL;
}

bool records_exist(const struct records *records)
{
    return records->is_in_use;
}

struct record *records_draft(struct records *records)
{
    return &records->draft;
}

uint64_t records_commit(struct records *records)
{
    assert(records->phase >= LIVE || records->is_closing);
    records->wanted = records->draft;
    records->wanted_ticket++;
    if (records->phase == LIVE)
        voting_advance(records);
    return records->wanted_ticket;
}

bool records_is_durable(const struct records *records, uint64_t ticket)
{
    return ticket <= records->durable_ticket;
}

const struct record *records_durable(const struct records *records)
{
    return &records->durable.record;
}

bool records_allow(const struct records *records, uint64_t offset,
                   uint64_t length)
{
    return records->phase == LIVE &&
           record_allows(&records->durable.record, offset, length) &&
           record_allows(&records->issued.record, offset, length) &&
           record_allows(&records->wanted, offset, length) &&
           record_allows(&records->draft, offset, length);
}

bool records_intend(struct records *records, uint64_t offset, uint64_t length)
{
    record_intend(&records->draft, offset, length);
    if (!record_allows(&records->wanted, offset, length))
        records_commit(records);
    return records_allow(records, offset, length);
}

const char *records_trouble(const struct records *records)
{
    return records->trouble.code ? records->trouble.message : NULL;
}

bool records_witness(const struct records *records, size_t index,
                     struct witness_status *status)
{
    if (index < records->count) {
        *status = status_of(records->seats[index]);
        return true;
    }
    index -= records->count;
    const struct voters *voters = &records->durable.voters;
    for (size_t i = 0; i < voters->count; i++) {
        const char *name = voters->each[i].name;
        if (!find(records, name) && index-- == 0) {
            *status = (struct witness_status){name, WITNESS_FAILED,
                                              "is not among the options"};
            return true;
        }
    }
    return false;
}

void records_close(struct records *records, storm_callback_fn *done,
                   void *context)
{
    assert(!records->is_closing);
    records->is_closing = true;
    records->closed = done;
    records->closed_context = context;
    if (records->phase != LIVE)
        records->phase = IDLE;
    EACH(seat, records)
        if (records->phase == IDLE || seat->standing != CLAIMED)
            give_up(seat);
    if (records->phase == LIVE)
        voting_advance(records);
    storm_timer_start(records->heartbeat, MIN(CLOSING_MS, records->timeout_ms));
    storm_timer_start(records->soon, 0);
}
