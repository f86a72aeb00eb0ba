/* Reading, opening and forcing the records. Each phase gives the witnesses one
 * job, and waits until all have ended it or failed. */
#include <errno.h>
#include <sys/param.h>

#include "state.h"

/* Two relays that start together may pick the same term. Only one can have its
 * first snapshot taken, so only that one writes a second, which outranks
 * whatever the other has left. */
#define OPENING_SNAPSHOTS 2

#define RIVAL "is being opened by another relay"

static bool refuse(struct proof *result, int code, const struct seat *seat,
                   const char *reason)
{
    result->outcome = RECORDS_UNPROVEN;
    storm_fail(&result->error, code, "%s %s", seat->witness.name, reason);
    return true;
}

static void take_proof(struct records *records, struct proof *proof)
{
    struct witness *witnesses[RECORD_WITNESSES];
    for (size_t i = 0; i < records->count; i++)
        witnesses[i] = &records->seats[i]->witness;
    prove(proof, witnesses, records->count);

    records->is_in_use = proof->is_in_use;
    records->has_newest = proof->newest;
    if (proof->newest)
        records->durable = *proof->newest;
}

static void claim_to_open(struct records *records, const struct proof *proof)
{
    struct snapshot *issued = &records->issued;
    records->previous = proof->previous;
    issued->set = proof->newest->set;
    issued->term = 0;
    EACH(seat, records)
        if (seat->witness.holding == HOLDS_LABEL &&
            seat->witness.label.set == issued->set)
            issued->term = MAX(issued->term, witness_term(&seat->witness));
    issued->term++;

    EACH(seat, records)
        if (witness_record(&seat->witness) &&
            seat->witness.label.set == issued->set)
            seat_claim(seat, 0);
}

/* The functions that return bool say whether the opening has ended. */

static bool claim_by_force(struct records *records, struct proof *proof)
{
    bool has_voter = false;
    EACH(seat, records) {
        enum holding holding = seat->witness.holding;
        if (seat->is_retired)
            continue;
        if (holding == HOLDS_UNREAD || holding == HOLDS_UNKNOWN ||
            holding == HOLDS_OTHER_DATA)
            return refuse(proof, holding == HOLDS_UNREAD ? EAGAIN : EEXIST,
                          seat, witness_lack(&seat->witness));
        has_voter = true;
    }
    if (!has_voter)
        return refuse(proof, EINVAL, records->seats[0],
                      "is retired, and there is no other witness");

    struct snapshot *issued = &records->issued;
    records->previous = proof->newest ? proof->newest->set : proof->previous;
    issued->set = new_id(records);
    issued->term = 1;
    issued->voters.count = issued->next.count = 0;
    issued->record = records->draft;
    EACH(seat, records) {
        if (seat->is_retired)
            continue;
        seat_claim(seat, new_id(records));
        voters_add(&issued->voters, seat->id, seat->witness.name);
    }
    return false;
}

static bool after_survey(struct records *records, struct proof *result)
{
    take_proof(records, result);
    records->phase = CLAIMING;
    records->issued.sequence = 0;
    if (records->aim == TO_FORCE)
        return claim_by_force(records, result);
    if (result->outcome != RECORDS_OK)
        return true;
    if (records->aim == TO_READ) {
        records->draft = records->durable.record;
        return true;
    }
    claim_to_open(records, result);
    return false;
}

/* The relay before may have committed more since the survey. Now it cannot. */
static bool adopt_newest(struct records *records, struct proof *result)
{
    struct snapshot *issued = &records->issued;
    take_proof(records, result);
    if (result->outcome != RECORDS_OK)
        return true;
    EACH(seat, records)
        if (witness_record(&seat->witness) == result->newest &&
            (result->newest->set != issued->set ||
             result->newest->term >= issued->term))
            return refuse(result, EAGAIN, seat, RIVAL);
    issued->voters = result->newest->voters;
    issued->next = result->newest->next;
    issued->record = result->newest->record;
    return false;
}

static bool lacks_quorum(struct records *records, struct proof *result)
{
    const struct snapshot *issued = &records->issued;
    struct voters present;
    seats_holding(records, issued->sequence, &present);
    bool is_enough = records->aim == TO_FORCE
                         ? present.count == issued->voters.count
                         : voters_can_open(&issued->voters, &present) &&
                               (!issued->next.count ||
                                voters_can_open(&issued->next, &present));
    if (is_enough)
        return false;

    const struct seat *culprit = records->seats[0];
    EACH(seat, records)
        if (seat->standing == OUT && seat->id)
            culprit = seat;
    return refuse(result, EAGAIN, culprit, culprit->reason);
}

static void go_live(struct records *records, struct proof *result)
{
    const struct snapshot *issued = &records->issued;
    records->durable = *issued;
    records->draft = records->wanted = issued->record;
    records->voters = issued->next.count ? issued->next : issued->voters;
    records->is_in_use = records->has_newest = true;
    records->phase = LIVE;
    result->outcome = RECORDS_OK;
}

static bool after_writes(struct records *records, struct proof *result)
{
    if (records->phase == CLAIMING && records->aim == TO_OPEN &&
        adopt_newest(records, result))
        return true;
    if (lacks_quorum(records, result))
        return true;
    if (records->issued.sequence == OPENING_SNAPSHOTS) {
        go_live(records, result);
        return true;
    }
    records->phase = PROPOSING;
    issue(records);
    EACH(seat, records)
        if (seat->standing == CLAIMED)
            seat_store(seat);
    return false;
}

void opening_begin(struct records *records)
{
    records->phase = SURVEYING;
    EACH(seat, records) {
        seat->id = 0;
        seat->standing = OUT;
        if (!witness_is_busy(&seat->witness)) {
            *seat->reason = '\0';
            seat_look(seat);
        }
    }
}

void opening_job_ended(struct seat *seat)
{
    if (seat->standing == LOOKING)
        seat->standing = OUT;
    else if (seat->witness.holding != HOLDS_LABEL)
        seat_fail(seat, witness_lack(&seat->witness));
    else if (!seat_confirm(seat))
        seat_fail(seat, seat->records->aim == TO_FORCE
                            ? "is given twice, or " RIVAL
                            : RIVAL);
}

bool opening_advance(struct records *records, struct proof *result)
{
    EACH(seat, records)
        if (seat->is_working)
            return false;
    bool has_ended = records->phase == SURVEYING
                         ? after_survey(records, result)
                         : after_writes(records, result);
    if (has_ended && records->phase != LIVE)
        records->phase = IDLE;
    return has_ended;
}
