#include "fiber.h"

#include <sys/mman.h>
#include <ucontext.h>

#include "base.h"

#ifndef __has_feature
#define __has_feature(name) 0
#endif

#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_UNPOISON_MEMORY_REGION(address, size)
#define __sanitizer_start_switch_fiber(...)
#define __sanitizer_finish_switch_fiber(...)
#endif

#define STACK_SIZE (256 * KIB)
#define GUARD_SIZE (64 * KIB)
#define SPARE_STACKS 16

/* One side of a switch: a fiber, or the loop. */
struct side {
    ucontext_t registers;
    const void *stack;
    size_t stack_size;
    void *frames; /* ASan's. */
};

struct fiber {
    struct side side;
    storm_callback_fn *run;
    void *context;
    struct storm_timer *timer; /* Only this resumes it. */
    bool has_ended;
    LIST_ENTRY(fiber) link; /* Among a condition's sleepers. */
};

static struct side loop;
static struct fiber *running;
static void *spare_stacks[SPARE_STACKS];
static unsigned spare_count;

/* ---- Stacks ---- */

static void *stack_new(void)
{
    if (spare_count)
        return spare_stacks[--spare_count];

    char *guard = mmap(NULL, GUARD_SIZE + STACK_SIZE, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (guard == MAP_FAILED || mprotect(guard, GUARD_SIZE, PROT_NONE) < 0)
        abort();
    return guard + GUARD_SIZE;
}

static void stack_free(char *stack)
{
    ASAN_UNPOISON_MEMORY_REGION(stack, STACK_SIZE);
    if (spare_count < SPARE_STACKS)
        spare_stacks[spare_count++] = stack;
    else
        munmap(stack - GUARD_SIZE, GUARD_SIZE + STACK_SIZE);
}

/* ---- Switching ---- */

/* This is swapcontext, at which ASan would print a warning. */
static void jump(struct side *from, const struct side *to)
{
    volatile bool is_back = false;

    getcontext(&from->registers);
    if (!is_back) {
        is_back = true;
        setcontext(&to->registers);
    }
}

static void arrive(struct fiber *fiber)
{
    __sanitizer_finish_switch_fiber(fiber->side.frames, &loop.stack,
                                    &loop.stack_size);
}

static void leave(struct fiber *fiber)
{
    __sanitizer_start_switch_fiber(fiber->has_ended ? NULL
                                                    : &fiber->side.frames,
                                   loop.stack, loop.stack_size);
    jump(&fiber->side, &loop);
}

static void begin(void)
{
    arrive(running);
    running->run(running->context);
    running->has_ended = true;
    leave(running);
}

static void resume(void *context)
{
    struct fiber *fiber = context;

    running = fiber;
    __sanitizer_start_switch_fiber(&loop.frames, fiber->side.stack, STACK_SIZE);
    jump(&loop, &fiber->side);
    __sanitizer_finish_switch_fiber(loop.frames, NULL, NULL);
    running = NULL;

    if (fiber->has_ended) {
        storm_timer_free(fiber->timer);
        stack_free((void *)fiber->side.stack);
        free(fiber);
    }
}

static void prepare(struct side *side)
{
    getcontext(&side->registers);
    side->stack = side->registers.uc_stack.ss_sp = stack_new();
    side->registers.uc_stack.ss_size = STACK_SIZE;
    makecontext(&side->registers, begin, 0);
}

void fiber_start(storm_callback_fn *run, void *context)
{
    struct fiber *fiber = NEW(struct fiber);

    fiber->run = run;
    fiber->context = context;
    fiber->timer = storm_timer_new(resume, fiber);
    prepare(&fiber->side);
    fiber_wake(fiber);
}

struct fiber *fiber_self(void)
{
    return running;
}

void fiber_wait(uint64_t milliseconds)
{
    if (milliseconds != NEVER)
        storm_timer_start(running->timer, milliseconds);
    leave(running);
    arrive(running);
}

void fiber_wake(struct fiber *fiber)
{
    storm_timer_soon(fiber->timer);
}

void fiber_sleep(uint64_t milliseconds)
{
    uint64_t end = storm_now() + milliseconds;

    while (storm_now() < end)
        fiber_wait(end - storm_now());
}

/* ---- Waiting for each other ---- */

void condition_wait(struct condition *condition, uint64_t milliseconds)
{
    LIST_INSERT_HEAD(&condition->sleepers, running, link);
    fiber_wait(milliseconds);
    LIST_REMOVE(running, link);
}

void condition_signal(struct condition *condition)
{
    struct fiber *sleeper;

    LIST_FOREACH(sleeper, &condition->sleepers, link)
        fiber_wake(sleeper);
}

void fiber_lock(struct fiber_lock *lock)
{
    uint64_t ticket = lock->asked++;

    while (lock->served != ticket)
        condition_wait(&lock->released, NEVER);
}

void fiber_unlock(struct fiber_lock *lock)
{
    lock->served++;
    condition_signal(&lock->released);
}

void *errand_begin(struct errands *errands)
{
    errands->open++;
    return errands;
}

void errand_done(void *context, int err)
{
    struct errands *errands = context;

    if (!errands->err)
        errands->err = err;
    if (--errands->open == 0 && errands->waiter)
        fiber_wake(errands->waiter);
}

int errands_wait(struct errands *errands)
{
    errands->waiter = running;
    while (errands->open)
        fiber_wait(NEVER);

    int err = errands->err;
    *errands = (struct errands){0};
    return err;
}
