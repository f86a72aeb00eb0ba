/* Does what the relay was started for, up to the point where the volume is
 * open: finds the current record, and a copy that it calls current. */
#pragma once

#include "selective.h"
#include "volume.h"

struct assembly {
    struct volume *volume;
    struct selective *selective;
    void (*step)(
        struct assembly *assembly); /* NULL while it waits for a call. */
    uint64_t deadline;              /* For legs to connect. */
    bool has_records, is_claimed, is_formatting;
    enum records_outcome outcome;
    struct storm_error error; /* Of the records. */
};

/* Ends in storm_stage_assembled. */
void assembly_start(struct assembly *assembly, struct volume *volume,
                    struct selective *selective);
void assembly_advance(struct assembly *assembly);
/* How long members have to connect and answer. */
uint64_t assembly_patience(const struct volume *volume);
