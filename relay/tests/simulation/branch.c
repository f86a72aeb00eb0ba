/* A branch is a child process, so it costs only the pages that it changes. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "world.h"

/* Shared with the branch, which leaves its counts here. */
static uint64_t *counts;

void branch_end(void)
{
    for (size_t i = 0; i < TALLY_COUNT; i++)
        counts[i] = __start_tallies[i].count;
    _exit(EXIT_SUCCESS);
}

static int status_of(void (*run)(void), bool with_trace)
{
    pid_t child = fork();
    int status;

    if (child == 0) {
        is_tracing = with_trace;
        run();
        branch_end();
    }
    if (child < 0 || waitpid(child, &status, 0) < 0)
        violation("simulation", "cannot run a branch: %m");
    return status;
}

void branch(void (*run)(void))
{
    if (!counts) {
        counts =
            mmap(NULL, TALLY_COUNT * sizeof *counts, PROT_READ | PROT_WRITE,
                 MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        must(counts == MAP_FAILED ? NULL : counts);
    }

    int status = status_of(run, false);
    if (status != 0 && is_tracing)
        status_of(run, true);
    if (WIFSIGNALED(status))
        violation("crash", "in a branch: %s", strsignal(WTERMSIG(status)));
    if (WEXITSTATUS(status) == EXIT_VIOLATION)
        _exit(EXIT_VIOLATION);
    if (status != 0)
        violation("crash", "in a branch: status %d", WEXITSTATUS(status));
    for (size_t i = 0; i < TALLY_COUNT; i++)
        __start_tallies[i].count = counts[i];
}
