/* What the parts of the dedup service share. */
#pragma once

#include "sift.h"
#include "steward/steward.h"

#define DEDUP_BLOCK 4096u

struct dedup {
    struct steward steward;
    struct storm_stage *stage;
    const struct storm_run *run;
    struct sifter sifter;
};
