/* Worker threads as coroutines. The linker sends the relay's calls here. */
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <ucontext.h>

#include "core/blame.h"
#include "process.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/common_interface_defs.h>
#else
#define __sanitizer_start_switch_fiber(saved, bottom, size) (void)(saved)
#define __sanitizer_finish_switch_fiber(saved, bottom, size) (void)(saved)
#endif

#define STACK_SIZE (120 * KIB)

struct thread {
    struct process *process;
    void *(*main)(void *argument);
    void *argument;
    ucontext_t context;
    const sem_t *awaited;
    struct alarm resume;
    LIST_ENTRY(thread) link;
};

static LIST_HEAD(, thread) threads;
static struct thread *current;
static ucontext_t loop;

/* Unlike swapcontext, this leaves ASan's record of both stacks alone. */
static void jump(ucontext_t *from, const ucontext_t *to)
{
    volatile bool is_back = false;
    void *saved = NULL;

    getcontext(from);
    if (!is_back) {
        is_back = true;
        __sanitizer_start_switch_fiber(&saved, to->uc_stack.ss_sp,
                                       to->uc_stack.ss_size);
        setcontext(to);
    }
    __sanitizer_finish_switch_fiber(saved, NULL, NULL);
}

static void begin(void)
{
    __sanitizer_finish_switch_fiber(NULL, (const void **)&loop.uc_stack.ss_sp,
                                    &loop.uc_stack.ss_size);
    current->main(current->argument);
    jump(&current->context, &loop);
}

static void resume(struct alarm *alarm)
{
    current = CONTAINER(alarm, struct thread, resume);
    if (!current->process->is_alive)
        return;
    turn_begin(current->process);
    on_loop = false;
    jump(&loop, &current->context);
    on_loop = true;
    blamed = NULL;
    turn_end();
}

static void wake(struct thread *thread)
{
    thread->awaited = NULL;
    alarm_set(&thread->resume, spread(10, 1 * MS));
}

__typeof__(pthread_create) __wrap_pthread_create;
__typeof__(pthread_join) __wrap_pthread_join;
__typeof__(sem_wait) __wrap_sem_wait, __wrap_sem_post;

int __wrap_pthread_create(pthread_t *id, const pthread_attr_t *attributes,
                          void *(*function)(void *), void *argument)
{
    struct thread *thread = NEW(struct thread);

    thread->process = running;
    thread->main = function;
    thread->argument = argument;
    thread->resume.ring = resume;
    getcontext(&thread->context);
    thread->context.uc_stack.ss_sp = storm_allocate(STACK_SIZE);
    thread->context.uc_stack.ss_size = STACK_SIZE;
    makecontext(&thread->context, begin, 0);
    LIST_INSERT_HEAD(&threads, thread, link);
    wake(thread);
    return 0;
}

/* The loop gets no turn between a worker's last post and its end. */
int __wrap_pthread_join(pthread_t id, void **result)
{
    return 0;
}

/* Nor between a worker's request and its wait, so no post comes early. */
int __wrap_sem_wait(sem_t *semaphore)
{
    const char *service = blamed;

    current->awaited = semaphore;
    jump(&current->context, &loop);
    blamed = service;
    return 0;
}

int __wrap_sem_post(sem_t *semaphore)
{
    struct thread *thread;

    LIST_FOREACH(thread, &threads, link)
        if (thread->awaited == semaphore)
            wake(thread);
    return 0;
}
