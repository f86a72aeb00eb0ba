/* usage: PROGRAM [--trace | --brief] FIRST-SEED [COUNT]
 *
 * Runs schedules, and prints each failure and the cases that were reached. The
 * first failure is run again with its trace, unless --brief is given.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "world.h"

/* For a loop that never returns to the simulation. */
#define CPU_SECONDS 20

/* One for each tally, shared with the schedules. */
static struct total {
    uint64_t times, schedules;
} * totals;

static _Noreturn void be_schedule(uint64_t seed, bool with_trace)
{
    setrlimit(RLIMIT_CPU, &(struct rlimit){CPU_SECONDS, CPU_SECONDS});
    world_begin(seed, with_trace);
    run_schedule();
    for (size_t i = 0; i < TALLY_COUNT; i++) {
        totals[i].times += __start_tallies[i].count;
        totals[i].schedules += __start_tallies[i].count > 0;
    }
    _exit(EXIT_SUCCESS);
}

static bool passes(uint64_t seed, bool with_trace)
{
    pid_t child = fork();
    int status;

    if (child == 0)
        be_schedule(seed, with_trace);
    if (child < 0 || waitpid(child, &status, 0) < 0) {
        perror("cannot run a schedule");
        exit(EXIT_FAILURE);
    }
    if (WIFSIGNALED(status))
        printf("seed %" PRIu64 ": crash: %s\n", seed,
               strsignal(WTERMSIG(status)));
    else if (status != 0 && WEXITSTATUS(status) != EXIT_VIOLATION)
        printf("seed %" PRIu64 ": crash: status %d\n", seed,
               WEXITSTATUS(status));
    return status == 0;
}

static void print_totals(void)
{
    printf("%9s %10s\n", "schedules", "times");
    for (size_t i = 0; i < TALLY_COUNT; i++)
        printf("%9" PRIu64 " %10" PRIu64 "  %s\n", totals[i].schedules,
               totals[i].times, __start_tallies[i].name);
}

int main(int argc, char **argv)
{
    bool with_trace = argc > 1 && !strcmp(argv[1], "--trace");
    bool is_brief = argc > 1 && !strcmp(argv[1], "--brief");
    int at = 1 + (with_trace || is_brief);
    uint32_t first, count = 1, failed = 0;

    if (at == argc || at + 2 < argc ||
        parse_number(argv[at], 0, INT32_MAX, &first) < 0 ||
        (argv[at + 1] &&
         parse_number(argv[at + 1], 1, INT32_MAX, &count) < 0)) {
        fprintf(stderr, "usage: %s [--trace | --brief] FIRST-SEED [COUNT]\n",
                argv[0]);
        return 2;
    }
    setlinebuf(stdout);
    totals = mmap(NULL, TALLY_COUNT * sizeof *totals, PROT_READ | PROT_WRITE,
                  MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    must(totals == MAP_FAILED ? NULL : totals);

    for (uint32_t seed = first; seed < first + count; seed++)
        if (!passes(seed, with_trace) && ++failed == 1 && !with_trace &&
            !is_brief)
            passes(seed, true);
    if (!with_trace)
        print_totals();
    printf("%u schedules, %u failed\n", count, failed);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
