/* Keeps work in the background to a number of bytes a second. */
#pragma once

#include <stdint.h>

struct pace {
    uint64_t rate;    /* At least 1. */
    uint64_t next_ns; /* When what was spent has been paid for. */
};

/* The milliseconds until more may be spent. now is from storm_now. */
uint64_t pace_delay(const struct pace *pace, uint64_t now);
void pace_spend(struct pace *pace, uint64_t now, uint64_t bytes);
