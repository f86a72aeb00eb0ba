/* What the parts of the dedup service share. */
#pragma once

#include "sift.h"
#include "store/base.h"

#define DEDUP_BLOCK 4096u

struct dedup {
    struct storm_stage *stage;
    const struct storm_run *run;
    uint64_t size; /* Or 0, if it is not given. */
    const char *version;
    bool is_salvage;

    struct store *store;
    struct store_volume *volume; /* NULL unless it is open. */
    struct sifter sifter;

    /* For life.c. */
    storm_callback_fn *quiet;
    void *quiet_context;

    /* For status.c. */
    const char *announced_trouble; /* The type of its event, or NULL. */
};
