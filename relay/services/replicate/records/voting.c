/* Commits and changes of voters, once the records are open. */
#include <errno.h>

#include "state.h"

static bool is_settled(const struct records *records)
{
    return records->durable.sequence == records->issued.sequence;
}

static bool lists(const struct voters *voters, const struct seat *seat)
{
    const struct witness *witness = &seat->witness;
    return voters_have_name(voters, witness->name) ||
           voters_have(voters, witness->label.witness);
}

/* Whether the next relay might need it. */
static bool is_listed(const struct seat *seat)
{
    const struct records *records = seat->records;
    return lists(&records->durable.voters, seat) ||
           lists(&records->durable.next, seat) ||
           lists(&records->issued.next, seat);
}

static bool has_left(const struct seat *seat)
{
    return seat->is_retired && !is_listed(seat);
}

enum witness_state voting_state(const struct seat *seat)
{
    if (has_left(seat))
        return WITNESS_RETIRED;
    if (*seat->reason)
        return WITNESS_FAILED;
    bool is_voting = seat->standing == CLAIMED &&
                     voters_have(&seat->records->durable.voters, seat->id);
    return is_voting ? WITNESS_VOTING : WITNESS_JOINING;
}

/* ---- What a witness has shown ---- */

static bool shows_successor(const struct seat *seat)
{
    const struct records *records = seat->records;
    const struct snapshot *ours = &records->issued;
    const struct witness *witness = &seat->witness;
    if (witness->holding != HOLDS_LABEL)
        return false;
    if (witness->label.set != ours->set)
        return witness->label.previous == ours->set;
    if (witness_record(witness) && witness->snapshot.term > ours->term)
        return true;
    /* On a witness that this relay has never claimed, a later claim may be all
     * that is left of one that failed to open. */
    return witness_term(witness) > ours->term &&
           witness->label.witness == seat->id;
}

static void fence(struct seat *seat)
{
    struct records *records = seat->records;
    records->phase = FENCED;
    records->is_fence_untold = records->is_trouble_untold = true;
    storm_fail(&records->trouble, ESTALE, "another relay has taken over %s",
               seat->witness.name);
}

static bool is_given_twice(const struct seat *seat)
{
    EACH(other, seat->records)
        if (other != seat && other->standing >= JOINING &&
            other->id == seat->witness.label.witness)
            return true;
    return false;
}

static void vacate(struct seat *seat, const char *reason)
{
    if (is_listed(seat))
        seat_fail(seat, reason);
    seat->standing = VACANT;
}

static void consider(struct seat *seat)
{
    const struct records *records = seat->records;
    const struct witness *witness = &seat->witness;
    if (witness->holding == HOLDS_NOTHING || witness->holding == HOLDS_DAMAGE)
        vacate(seat, witness_lack(witness));
    else if (witness->holding != HOLDS_LABEL)
        seat_fail(seat, witness_lack(witness));
    else if (witness->label.set == records->previous)
        vacate(seat, "holds superseded records");
    else if (witness->label.set != records->issued.set)
        seat_fail(seat, "holds the records of another volume");
    else if (is_given_twice(seat))
        seat_fail(seat, "is another of the witnesses, or a clone of one");
    else if (!witness_record(witness))
        vacate(seat, witness_lack(witness));
    else if (witness_term(witness) > records->issued.term)
        vacate(seat, "was claimed by a relay that did not open");
    else
        seat_claim(seat, 0);
}

void voting_job_ended(struct seat *seat)
{
    if (shows_successor(seat))
        fence(seat);
    else if (seat->standing == LOOKING)
        consider(seat);
    else if (!seat_confirm(seat))
        seat_fail(seat, witness_lack(&seat->witness));
}

/* ---- Commits ---- */

static void count_votes(struct records *records)
{
    const struct snapshot *issued = &records->issued;
    struct voters present;
    seats_holding(records, issued->sequence, &present);
    if (is_settled(records) || !voters_can_write(&issued->voters, &present) ||
        !voters_can_write(&issued->next, &present))
        return;
    records->durable = *issued;
    records->durable_ticket = records->issued_ticket;
    records->is_commit_untold = true;
    if (issued->next.count)
        records->voters = issued->next;
}

static void describe_trouble(struct records *records)
{
    const struct voters *voters = &records->voters;
    struct storm_error *trouble = &records->trouble;
    storm_fail(trouble, EAGAIN, "the records cannot be written");
    EACH(seat, records)
        if (*seat->reason && lists(voters, seat))
            storm_fail(trouble, EAGAIN, "%s; %s %s", trouble->message,
                       seat->witness.name, seat->reason);
}

static bool check_quorum(struct records *records)
{
    struct voters present;
    seats_holding(records, 1, &present);
    bool has_quorum = voters_can_write(&records->voters, &present);
    if (has_quorum == (records->trouble.code != 0))
        records->is_trouble_untold = true;
    if (has_quorum)
        records->trouble.code = 0;
    else
        describe_trouble(records);
    return has_quorum;
}

static void list_fit(const struct records *records, bool are_retired,
                     struct voters *fit)
{
    fit->count = 0;
    EACH(seat, records)
        if (seat->standing == CLAIMED && seat->is_retired == are_retired &&
            (voters_have(&records->voters, seat->id) ||
             (seat->held && !are_retired)))
            voters_add(fit, seat->id, seat->witness.name);
}

/* Who should take over from the voters; nobody if those are right. */
static void nominate(const struct records *records, struct voters *next)
{
    list_fit(records, false, next);
    if (!next->count)
        list_fit(records, true, next);
    if (voters_equal(next, &records->voters))
        next->count = 0;
}

static void issue_if_due(struct records *records)
{
    struct snapshot *issued = &records->issued;
    struct voters next;
    nominate(records, &next);
    bool has_new_voters = !voters_equal(&issued->voters, &records->voters) ||
                          !voters_equal(&issued->next, &next);
    if (!is_settled(records)) {
        /* A change of voters that is under way may be called off, as it must
         * be if the new ones fail. The record stays as it was issued. */
        if (!issued->next.count || !has_new_voters)
            return;
    } else if (records->issued_ticket != records->wanted_ticket) {
        issued->record = records->wanted;
        records->issued_ticket = records->wanted_ticket;
    } else if (!has_new_voters) {
        return;
    }
    issued->voters = records->voters;
    issued->next = next;
    issue(records);
}

static bool is_free(const struct seat *seat)
{
    return !witness_is_busy(&seat->witness) && !has_left(seat);
}

/* The second slot is for a first one that decays. */
static bool lacks_a_spare(const struct seat *seat)
{
    return seat->slots_held < 2 && is_settled(seat->records);
}

void voting_advance(struct records *records)
{
    count_votes(records);
    bool has_quorum = check_quorum(records);
    if (has_quorum)
        issue_if_due(records);

    EACH(seat, records) {
        if (!is_free(seat))
            continue;
        if (seat->standing == CLAIMED &&
            (seat->held != records->issued.sequence ||
             (records->is_closing && lacks_a_spare(seat))))
            seat_store(seat);
        else if (seat->standing == VACANT && has_quorum && !is_listed(seat))
            seat_claim(seat, new_id(records));
    }
}

void voting_retry(struct seat *seat)
{
    if (is_free(seat) && (seat->standing == OUT || seat->standing == VACANT))
        seat_look(seat);
}

void voting_heartbeat(struct records *records)
{
    EACH(seat, records) {
        if (!is_free(seat) || seat->standing != CLAIMED)
            voting_retry(seat);
        else if (lacks_a_spare(seat))
            seat_store(seat);
        else
            seat_glance(seat);
    }
}
