#include "pace.h"

/* How much idle time may be made up for. Timers are late now and then. */
#define CREDIT_NS 20000000
#define NS_PER_MS 1000000

uint64_t pace_delay(const struct pace *pace, uint64_t now)
{
    uint64_t next = pace->next_ns / NS_PER_MS;

    return next > now ? next - now : 0;
}

void pace_spend(struct pace *pace, uint64_t now, uint64_t bytes)
{
    if (pace->next_ns + CREDIT_NS < now * NS_PER_MS)
        pace->next_ns = now * NS_PER_MS - CREDIT_NS;
    pace->next_ns += (uint64_t)(1e9 * bytes / pace->rate);
}
