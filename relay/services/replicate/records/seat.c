#include <stdio.h>

#include "state.h"

uint64_t new_id(struct records *records)
{
    return ++records->last_id;
}

void issue(struct records *records)
{
    records->issued.sequence++;
    records->encoded_length =
        snapshot_encode(&records->issued, records->encoded);
}

void seat_look(struct seat *seat)
{
    witness_look(&seat->witness);
    seat->is_working = witness_is_busy(&seat->witness);
    if (seat->is_working)
        seat->standing = LOOKING;
    else
        seat_fail(seat, witness_lack(&seat->witness));
}

void seat_glance(struct seat *seat)
{
    seat->is_working = true;
    witness_glance(&seat->witness);
}

void seat_claim(struct seat *seat, uint64_t id)
{
    const struct records *records = seat->records;
    struct label label = {records->issued.set, records->previous, id};
    seat->id = id ? id : seat->witness.label.witness;
    seat->standing = JOINING;
    seat->is_working = true;
    seat->sent = seat->held = 0;
    witness_claim(&seat->witness, id ? &label : NULL, records->issued.term,
                  records->relay);
}

void seat_store(struct seat *seat)
{
    const struct records *records = seat->records;
    seat->sent = records->issued.sequence;
    seat->is_working = true;
    witness_store(&seat->witness, records->encoded, records->encoded_length);
}

void seat_fail(struct seat *seat, const char *reason)
{
    seat->standing = OUT;
    snprintf(seat->reason, sizeof seat->reason, "%s", reason);
}

bool seat_confirm(struct seat *seat)
{
    const struct records *records = seat->records;
    const struct witness *witness = &seat->witness;
    if (!witness_is_claimed(witness, records->issued.term, records->relay) ||
        witness->label.witness != seat->id ||
        witness_term(witness) > records->issued.term)
        return false;

    seat->standing = CLAIMED;
    if (seat->sent) {
        seat->slots_held = seat->held == seat->sent ? seat->slots_held + 1 : 1;
        seat->held = seat->sent;
        seat->sent = 0;
        *seat->reason = '\0';
    }
    return true;
}

void seats_holding(const struct records *records, uint64_t sequence,
                   struct voters *present)
{
    present->count = 0;
    EACH(seat, records)
        if (seat->standing == CLAIMED && seat->held >= sequence)
            voters_add(present, seat->id, seat->witness.name);
}
