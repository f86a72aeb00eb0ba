/* A short workload, crashed at every write to a member. */
#include "crash.h"
#include "workload.h"
#include "world.h"

#define EPISODES 4

void run_schedule(void)
{
    crash_at_writes(1);
    workload_begin();
    for (unsigned i = 0; i < EPISODES; i++)
        workload_episode();
    workload_end();
}
