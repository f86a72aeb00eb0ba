#include "pace.h"

/* How much idle time may be made up for. Timers are late now and then. */
#define CREDIT_US 20000

uint64_t pace_delay(const struct pace *pace, uint64_t now)
{
    uint64_t next = pace->next_us / 1000;

    return next > now ? next - now : 0;
}

void pace_spend(struct pace *pace, uint64_t now, uint64_t bytes)
{
    if (pace->next_us + CREDIT_US < now * 1000)
        pace->next_us = now * 1000 - CREDIT_US;
    pace->next_us += bytes * 1000000 / pace->rate;
}
