/* Knowing whose code runs, so that a crash is laid at the right door. */
#pragma once

#include <stdbool.h>

/* The name of the service that this thread is in, or NULL for the relay. */
extern _Thread_local const char *blamed;
/* Whether this thread is the loop: the one that the process began with. */
extern _Thread_local bool on_loop;

static inline void blame_restore(const char **before)
{
    blamed = *before;
}

/* What runs from here to the end of the block is the service's doing. */
#define BLAME(service)                                                         \
    __attribute__((cleanup(blame_restore), unused))                            \
    const char *blamed_before = blamed;                                        \
    blamed = (service)

/* Makes a fatal signal, or a service's call of exit, end the log with a line
 * "storm-relay: SERVICE crashed: ...". */
void blame_crashes(void);
/* Runs work, such that even an overflow of this thread's stack is reported. */
void blame_worker(const char *service, void (*work)(void *), void *context);
/* Says where a plugin lies, for crashes in threads of its own. */
void blame_add_plugin(const char *service, const void *address);

/* Ends the process, as a crash of the blamed service. */
_Noreturn void misuse(const char *function, const char *what);

#define REQUIRE(condition, what)                                               \
    ((condition) ? (void)0 : misuse(__func__, what))
#define REQUIRE_LOOP() REQUIRE(on_loop, "it is not for worker threads")
