/* A short workload, crashed at every write to a member. */
#include "crash.h"
#include "workload.h"
#include "world.h"

void run_schedule(void)
{
    crash_at_writes(1);
    workload_begin();
    workload_episode();
    workload_tour();
    workload_episode();
    workload_end();
}
