#include "proof.h"

#include <errno.h>
#include <string.h>

struct survey {
    struct witness *const *witnesses;
    size_t count;
};

#define EACH(one, survey)                                                      \
    for (struct witness *const *at_ = (survey)->witnesses, *one;               \
         at_ < (survey)->witnesses + (survey)->count && (one = *at_); at_++)

/* Nothing has ever relied on what a first format left when it was cut short. */
static bool is_unused(const struct witness *witness)
{
    const struct snapshot *record = witness_record(witness);
    return witness->holding == HOLDS_NOTHING ||
           (witness->holding == HOLDS_LABEL && !witness->label.previous &&
            witness_term(witness) <= 1 && (!record || record->sequence == 1));
}

static bool is_superseded(const struct survey *survey, uint64_t set)
{
    EACH(witness, survey)
        if (witness->holding == HOLDS_LABEL && witness->label.previous == set)
            return true;
    return false;
}

static bool speaks_for_a_set(const struct survey *survey,
                             const struct witness *witness)
{
    return witness->holding == HOLDS_LABEL &&
           (witness_record(witness) || !is_unused(witness)) &&
           !is_superseded(survey, witness->label.set);
}

/* Gives a witness of the one set that is not superseded, if any. */
static int find_set(const struct survey *survey, const struct witness **first,
                    struct storm_error *error)
{
    EACH(witness, survey) {
        if (!speaks_for_a_set(survey, witness))
            continue;
        if (!*first)
            *first = witness;
        if (witness->label.set != (*first)->label.set)
            return storm_fail(error, EINVAL,
                              "%s and %s hold the records of different volumes",
                              (*first)->name, witness->name);
    }
    return 0;
}

static const struct snapshot *newest_of(const struct survey *survey,
                                        uint64_t set)
{
    const struct snapshot *newest = NULL;
    EACH(witness, survey)
        if (witness->holding == HOLDS_LABEL && witness->has_snapshot &&
            witness->snapshot.set == set &&
            (!newest || snapshot_is_newer(&witness->snapshot, newest)))
            newest = &witness->snapshot;
    return newest;
}

static int find_present(const struct survey *survey, uint64_t set,
                        struct voters *present, struct storm_error *error)
{
    EACH(witness, survey) {
        if (!witness_record(witness) || witness->label.set != set)
            continue;
        for (size_t i = 0; i < present->count; i++)
            if (present->each[i].id == witness->label.witness)
                return storm_fail(error, EINVAL,
                                  "%s and %s are one witness, or one is a "
                                  "clone of the other",
                                  present->each[i].name, witness->name);
        voters_add(present, witness->label.witness, witness->name);
    }
    return 0;
}

static void add_reason(struct storm_error *error, const char *name,
                       const char *reason)
{
    storm_fail(error, error->code, "%s%s%s %s", error->message,
               *error->message ? "; " : "", name, reason);
}

static const char *why_absent(const struct survey *survey, const char *name)
{
    EACH(witness, survey)
        if (!strcmp(witness->name, name))
            return witness_record(witness) ? "is not the one that voted"
                                           : witness_lack(witness);
    return "is not among the options";
}

static int require_quorum(const struct survey *survey,
                          const struct voters *voters,
                          const struct voters *present,
                          struct storm_error *error)
{
    if (!voters->count || voters_can_open(voters, present))
        return 0;
    storm_fail(error, ENODATA,
               "that takes %zu of the %zu witnesses that last voted",
               voters->count / 2 + 1, voters->count);
    for (size_t i = 0; i < voters->count; i++) {
        const struct voter *voter = &voters->each[i];
        if (!voters_have(present, voter->id))
            add_reason(error, voter->name, why_absent(survey, voter->name));
    }
    return -error->code;
}

static int judge(const struct survey *survey, struct proof *proof)
{
    struct storm_error *error = &proof->error;
    const struct witness *first = NULL;
    int err = find_set(survey, &first, error);
    if (first) {
        proof->previous = first->label.previous;
        proof->newest = newest_of(survey, first->label.set);
    }
    if (!err && !proof->newest) {
        err = storm_fail(error, ENODATA, "%s", "");
        EACH(witness, survey)
            add_reason(error, witness->name,
                       witness_record(witness) ? "holds superseded records"
                                               : witness_lack(witness));
    }
    if (first && !proof->newest)
        proof->newest = newest_of(survey, proof->previous);
    if (err)
        return err;

    struct voters present = {0};
    return find_present(survey, first->label.set, &present, error) ||
           require_quorum(survey, &proof->newest->voters, &present, error) ||
           require_quorum(survey, &proof->newest->next, &present, error);
}

void prove(struct proof *proof, struct witness *const *witnesses, size_t count)
{
    const struct survey *survey = &(struct survey){witnesses, count};
    *proof = (struct proof){.outcome = RECORDS_OK, .is_in_use = true};
    if (!judge(survey, proof))
        return;

    proof->outcome = RECORDS_NONE;
    proof->is_in_use = false;
    EACH(witness, survey) {
        if (is_unused(witness))
            continue;
        proof->outcome = RECORDS_UNPROVEN;
        if (witness->holding == HOLDS_UNREAD && proof->error.code == ENODATA)
            proof->error.code = EAGAIN;
        proof->is_in_use |= witness->holding != HOLDS_UNREAD &&
                            witness->holding != HOLDS_OTHER_DATA;
    }
    if (proof->outcome == RECORDS_NONE)
        proof->newest = NULL;
}
