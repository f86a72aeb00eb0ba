/* What the parts of the disperse service share. */
#pragma once

#include "leakage/leakage.h"
#include "steward/steward.h"

/* Of parity=, if it is not given. */
#define ANY_PARITY UINT64_MAX

struct settings {
    /* These two are 0 or ANY_PARITY if they are not given. */
    uint64_t block_size, parity;
    uint64_t timeout_ms, rebuild_rate;
};

struct disperse {
    struct steward steward;
    struct storm_stage *stage;
    const struct storm_run *run;
    struct settings settings;
    struct leakage *leakage; /* The last measurement, or NULL. */

    /* For life.c. */
    enum {
        ERASE_NONE,
        ERASE_AWAITED,
        ERASE_BEGUN
    } erase;
    struct storm_io *erase_request;

    /* For status.c. */
    char verify_id[STORE_NAME_SIZE];
    uint64_t verify_ticket;
};
