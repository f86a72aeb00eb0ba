/* Compares the in-sync copies while the volume is in use. Repairs nothing. */
#pragma once

#include "differences.h"
#include "partial/partial.h"
#include "volume.h"

struct verify {
    struct volume *volume;
    struct partial *partial; /* NULL without only=. */

    char id[128];
    enum {
        VERIFY_NEVER,
        VERIFY_RUNNING,
        VERIFY_DONE,
        VERIFY_FAILED,
    } state;
    char reason[REASON_SIZE];
    uint64_t done, total;
    struct differences differences;
    uint32_t copies;                /* Those that are compared, */
    uint64_t epochs[RECORD_COPIES]; /* as long as they stay in these. */

    /* One step at a time. */
    bool is_stepping;
    struct range_claim claim;
    uint8_t *data[RECORD_COPIES];
    unsigned open_parts;
    uint64_t step_began;
    uint64_t next, bytes; /* As partial_verify sets them. */
};

/* Starts one, unless the last had this id. */
int verify_start(struct verify *verify, const char *id,
                 struct storm_error *error);
void verify_advance(struct verify *verify);
void verify_status(const struct verify *verify, struct storm_report *report);
void verify_free(struct verify *verify);
