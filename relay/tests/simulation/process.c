#include "process.h"

#include <assert.h>

/* The relay may take a time of 0 to mean "never". */
#define UPTIME_MS 1000000

struct process *running;

/* ---- Tasks ---- */

static void enqueue(struct task_queue *queue, struct task *task)
{
    if (task->queue)
        return;
    task->queue = queue;
    TAILQ_INSERT_TAIL(queue, task, link);
}

void task_defer(struct task *task)
{
    enqueue(&running->deferred, task);
}

void task_defer_late(struct task *task)
{
    enqueue(&running->late, task);
}

void task_defer_last(struct task *task)
{
    enqueue(&running->last, task);
}

void task_post(struct task *task)
{
    task_defer(task);
}

void task_cancel(struct task *task)
{
    if (task->queue)
        TAILQ_REMOVE(task->queue, task, link);
    task->queue = NULL;
}

/* ---- Timers ---- */

uint64_t loop_now(void)
{
    return UPTIME_MS + world_now() / MS;
}

uint64_t loop_now_us(void)
{
    return loop_now() * 1000;
}

void timer_start(struct timer *timer, uint64_t milliseconds)
{
    struct timer *later;

    timer_stop(timer);
    timer->running = true;
    timer->due = loop_now() + MAX(milliseconds, 1);
    TAILQ_FOREACH(later, &running->timers, link)
        if (later->due > timer->due)
            break;
    if (later)
        TAILQ_INSERT_BEFORE(later, timer, link);
    else
        TAILQ_INSERT_TAIL(&running->timers, timer, link);
}

void timer_stop(struct timer *timer)
{
    if (timer->running)
        TAILQ_REMOVE(&running->timers, timer, link);
    timer->running = false;
}

static void expire_timers(struct alarm *alarm)
{
    struct timer *timer;

    turn_begin(CONTAINER(alarm, struct process, alarm));
    while ((timer = TAILQ_FIRST(&running->timers)) &&
           timer->due <= loop_now()) {
        timer_stop(timer);
        timer->expired(timer);
    }
    turn_end();
}

static void await_timers(struct process *process)
{
    struct timer *first = TAILQ_FIRST(&process->timers);

    if (!first)
        return;

    uint64_t due = MAX((first->due - UPTIME_MS) * MS, world_now());
    if (!process->alarm.is_set || process->alarm.due != due)
        alarm_set(&process->alarm, due - world_now());
}

/* ---- Life ---- */

void process_start(struct process *process)
{
    process->is_alive = true;
    process->alarm.ring = expire_timers;
    TAILQ_INIT(&process->deferred);
    TAILQ_INIT(&process->late);
    TAILQ_INIT(&process->last);
    TAILQ_INIT(&process->timers);
}

void process_kill(struct process *process)
{
    process->is_alive = false;
    alarm_clear(&process->alarm);
}

void loop_stop(void)
{
    running->is_stopping = true;
}

void turn_begin(struct process *process)
{
    assert(!running && process->is_alive);
    running = process;
}

void turn_end(void)
{
    struct process *process = running;
    struct task *task;

    while ((task = TAILQ_FIRST(&process->deferred)) ||
           (task = TAILQ_FIRST(&process->late)) ||
           (task = TAILQ_FIRST(&process->last))) {
        task_cancel(task);
        task->run(task);
    }
    if (process->is_stopping)
        process->stopped(process);
    else
        await_timers(process);
    running = NULL;
}
