#include "core/blame.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sysexits.h>
#include <unistd.h>

#include "core/util.h"

#define SIGNAL_STACK_SIZE (64 * KIB)

_Thread_local const char *blamed;
_Thread_local bool on_loop;

static const struct {
    int number;
    const char *text;
} fatal_signals[] = {
    {SIGABRT, "SIGABRT (abort, or a failed assertion)"},
    {SIGBUS, "SIGBUS (bad memory access)"},
    {SIGFPE, "SIGFPE (division by zero)"},
    {SIGILL, "SIGILL (illegal instruction)"},
    {SIGSEGV, "SIGSEGV (bad memory access)"},
    {SIGTRAP, "SIGTRAP (trap)"},
};
static struct sigaction earlier_actions[COUNT(fatal_signals)];

static struct plugin {
    const char *service;
    const void *base;
    struct plugin *next;
} * plugins;

__attribute__((constructor)) static void mark_loop(void)
{
    /* Else clang 14 makes this the initial value, for every thread. */
    *(volatile bool *)&on_loop = true;
}

void blame_add_plugin(const char *service, const void *address)
{
    struct plugin *plugin = NEW(struct plugin);
    Dl_info found = {0};

    dladdr(address, &found);
    *plugin = (struct plugin){service, found.dli_fbase, plugins};
    plugins = plugin;
}

/* Finds the innermost call in a plugin, and writes where as addr2line takes
 * it. With a service, only its plugin counts. Returns the service found. */
static const char *locate(const char *service, char *place, size_t room)
{
    void *frames[64];
    int count = backtrace(frames, COUNT(frames));
    Dl_info found;

    for (int i = 0; i < count; i++) {
        if (!dladdr(frames[i], &found))
            continue;
        for (const struct plugin *at = plugins; at; at = at->next) {
            if (at->base != found.dli_fbase ||
                (service && service != at->service))
                continue;
            snprintf(place, room, ", at %s+%#tx", found.dli_fname,
                     (char *)frames[i] - (char *)at->base);
            return at->service;
        }
    }
    return service;
}

/* Avoids the heap and streams, which the crash may have left in any state. */
static void report(const char *service, const char *place, const char *reason)
{
    char line[1024];
    int length =
        snprintf(line, sizeof line, "storm-relay: %.200s crashed: %.300s%s\n",
                 service ? service : "relay", reason, place);

    if (write(STDERR_FILENO, line, length) < 0)
        return;
}

static void report_crash(const char *reason)
{
    char place[300] = "";

    report(locate(blamed, place, sizeof place), place, reason);
}

/* The signal then takes its earlier course, which may be a sanitizer's. */
static void signalled(int number)
{
    size_t i = 0;

    while (fatal_signals[i].number != number)
        i++;
    sigaction(number, &earlier_actions[i], NULL);
    report_crash(fatal_signals[i].text);
    raise(number);
}

/* Left alone, exit(0) in a plugin would pass for a job well done. */
static void exiting(void)
{
    char place[300] = "";
    const char *service = locate(blamed, place, sizeof place);

    if (service) {
        fflush(NULL);
        report(service, place, "it called exit");
        _exit(EX_SOFTWARE);
    }
}

void misuse(const char *function, const char *what)
{
    char reason[300];

    snprintf(reason, sizeof reason, "misuse of %s: %s", function, what);
    report_crash(reason);
    signal(SIGABRT, SIG_DFL);
    abort();
}

void blame_crashes(void)
{
    static char room[SIGNAL_STACK_SIZE];
    struct sigaction action = {.sa_handler = signalled, .sa_flags = SA_ONSTACK};
    void *frame;

    backtrace(&frame, 1); /* The first call loads a library. */
    sigaltstack(&(stack_t){.ss_sp = room, .ss_size = sizeof room}, NULL);
    for (size_t i = 0; i < COUNT(fatal_signals); i++)
        sigaction(fatal_signals[i].number, &action, &earlier_actions[i]);
    atexit(exiting);
}

void blame_worker(const char *service, void (*work)(void *), void *context)
{
    stack_t earlier, own = {.ss_sp = storm_allocate(SIGNAL_STACK_SIZE),
                            .ss_size = SIGNAL_STACK_SIZE};
    BLAME(service);

    sigaltstack(&own, &earlier);
    work(context);
    sigaltstack(&earlier, NULL);
    free(own.ss_sp);
}
