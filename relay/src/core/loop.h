/* The process's one event loop.
 *
 * Each turn handles every ready descriptor, then the deferred tasks, the late
 * ones and the last ones. Services make batches in a late task. Connections
 * send in a last one, so one system call carries all that the turn produced.
 */
#pragma once

#include <stdbool.h>
#include <sys/epoll.h>

#include "core/util.h"

struct task {
    void (*run)(struct task *task);
    struct task_queue *queue; /* Where it waits, if anywhere. */
    TAILQ_ENTRY(task) link;
};

/* An event for a watch may be pending until the deferred tasks run, so the
 * memory of a closed watch is freed in one of those. */
struct watch {
    void (*ready)(struct watch *watch, uint32_t events);
    bool open;
    int fd;
    uint32_t events;
};

struct timer {
    void (*expired)(struct timer *timer);
    bool running;
    uint64_t due;
    TAILQ_ENTRY(timer) link;
};

void loop_init(void);
/* Returns at the end of the turn in which loop_stop is called. */
void loop_run(void);
void loop_stop(void);
/* Monotonic milliseconds at the start of this turn. */
uint64_t loop_now(void);
/* The same moment in microseconds, to time requests with at no cost. */
uint64_t loop_now_us(void);
/* Counts the replies that storage owes. While there are many, the loop lets
 * others run between turns, so that each turn carries more. */
void loop_await_replies(int change);

/* A task that is already waiting keeps its place. */
void task_defer(struct task *task);
void task_defer_late(struct task *task);
void task_defer_last(struct task *task);
void task_cancel(struct task *task);
/* The one call that other threads may make. */
void task_post(struct task *task);

/* The watch owns fd from here on. */
void watch_open(struct watch *watch, int fd, uint32_t events);
void watch_set(struct watch *watch, uint32_t events);
/* Stops watching, and gives the fd back. */
int watch_release(struct watch *watch);
void watch_close(struct watch *watch);

void timer_start(struct timer *timer, uint64_t milliseconds);
void timer_stop(struct timer *timer);
