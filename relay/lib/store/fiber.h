/* Fibers let slow work read as straight-line code. They run on the loop's
 * thread, one at a time, and give way only where they wait. */
#pragma once

#include <sys/queue.h>

#include <storm/service.h>

struct fiber;

/* It begins at the end of this turn, and is freed when run returns. */
void fiber_start(storm_callback_fn *run, void *context);
/* NULL outside a fiber. */
struct fiber *fiber_self(void);
/* Until the fiber is woken, or at most so long (UINT64_MAX: no limit). It may
 * return early, so call it in a loop. */
void fiber_wait(uint64_t milliseconds);
/* The fiber goes on at the end of this turn, never inside this call. */
void fiber_wake(struct fiber *fiber);
/* For all of that time. Even 1 lets the loop serve requests. */
void fiber_sleep(uint64_t milliseconds);

/* Each of the following is ready for use when it is all zeroes. */

/* Something that any number of fibers wait for. */
struct condition {
    LIST_HEAD(, fiber) sleepers;
};

/* As fiber_wait. */
void condition_wait(struct condition *condition, uint64_t milliseconds);
/* Wakes them all. */
void condition_signal(struct condition *condition);

/* Fibers get it in the order in which they asked. */
struct fiber_lock {
    uint64_t asked, served;
    struct condition released;
};

void fiber_lock(struct fiber_lock *lock);
void fiber_unlock(struct fiber_lock *lock);

/* Calls with callbacks, for which one fiber waits:
 *
 *     struct errands errands = {0};
 *
 *     pool_flush(pool, errand_done, errand_begin(&errands));
 *     err = errands_wait(&errands);
 */
struct errands {
    struct fiber *waiter;
    unsigned open;
    int err;
};

void *errand_begin(struct errands *errands);
void errand_done(void *errands, int err);
/* Returns the first error, and forgets it. */
int errands_wait(struct errands *errands);
