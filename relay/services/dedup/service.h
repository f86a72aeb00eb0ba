/* What the parts of the dedup service share. */
#pragma once

#include "sift.h"
#include "steward/steward.h"

#define DEDUP_BLOCK 4096u

struct dedup {
    struct steward steward;
    struct storm_stage *stage;
    const struct storm_run *run;
    struct store *store;
    struct sifter sifter;

    /* For life.c. */
    storm_callback_fn *quiet;
    void *quiet_context;

    /* For status.c. */
    const char *announced_trouble; /* The type of its event, or NULL. */
};
