/* Judges what the witnesses were found to hold. */
#pragma once

#include "records.h"
#include "witness.h"

struct proof {
    enum records_outcome outcome;
    struct storm_error error;
    bool is_in_use; /* Some witness belongs to a volume. */
    /* For RECORDS_OK, nothing durable is newer. Otherwise the best that there
     * is, or NULL. It points into a witness. */
    const struct snapshot *newest;
    uint64_t previous; /* The set that its set supersedes. */
};

void prove(struct proof *proof, struct witness *const *witnesses, size_t count);
