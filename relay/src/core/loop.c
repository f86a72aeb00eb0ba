#include "core/loop.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <time.h>
#include <unistd.h>

#include "core/error.h"

/* When to give way, and when to stop doing so: see give_way. */
#define MANY_REPLIES 9
#define REVIEW_AFTER_NS (100 * 1000 * 1000)
#define MAX_AWAY_PER_WORK 16
#define REST_MS 1000

TAILQ_HEAD(task_queue, task);

static int epoll;
static bool stopping;
static uint64_t now, now_us;
static int awaited_replies;

static struct task_queue deferred = TAILQ_HEAD_INITIALIZER(deferred);
static struct task_queue late = TAILQ_HEAD_INITIALIZER(late);
static struct task_queue last = TAILQ_HEAD_INITIALIZER(last);

static struct task_queue posted = TAILQ_HEAD_INITIALIZER(posted);
static pthread_mutex_t posted_lock = PTHREAD_MUTEX_INITIALIZER;
static struct watch doorbell;

/* Soonest first. A timerfd spares each epoll_wait a kernel timer. */
static TAILQ_HEAD(, timer) timers = TAILQ_HEAD_INITIALIZER(timers);
static struct watch alarm_clock;

/* These calls fail only when the kernel is out of resources. */
static int checked(int result)
{
    if (result < 0) {
        log_line("the event loop failed: %s", strerror(errno));
        abort();
    }
    return result;
}

static void enqueue(struct task_queue *queue, struct task *task)
{
    if (task->queue)
        return;
    task->queue = queue;
    TAILQ_INSERT_TAIL(queue, task, link);
}

void task_defer(struct task *task)
{
    enqueue(&deferred, task);
}

void task_defer_late(struct task *task)
{
    enqueue(&late, task);
}

void task_defer_last(struct task *task)
{
    enqueue(&last, task);
}

void task_cancel(struct task *task)
{
    if (task->queue)
        TAILQ_REMOVE(task->queue, task, link);
    task->queue = NULL;
}

void task_post(struct task *task)
{
    pthread_mutex_lock(&posted_lock);
    enqueue(&posted, task);
    pthread_mutex_unlock(&posted_lock);
    checked(eventfd_write(doorbell.fd, 1));
}

static void collect_posted(struct watch *watch, uint32_t events)
{
    struct task *task;
    eventfd_t count;

    eventfd_read(watch->fd, &count);
    pthread_mutex_lock(&posted_lock);
    while ((task = TAILQ_FIRST(&posted))) {
        task_cancel(task);
        task_defer(task);
    }
    pthread_mutex_unlock(&posted_lock);
}

static void run_tasks(void)
{
    struct task *task;

    while ((task = TAILQ_FIRST(&deferred)) || (task = TAILQ_FIRST(&late)) ||
           (task = TAILQ_FIRST(&last))) {
        task_cancel(task);
        task->run(task);
    }
}

static void control(struct watch *watch, int operation, uint32_t events)
{
    struct epoll_event event = {.events = events, .data.ptr = watch};

    watch->events = events;
    checked(epoll_ctl(epoll, operation, watch->fd, &event));
}

void watch_open(struct watch *watch, int fd, uint32_t events)
{
    watch->open = true;
    watch->fd = fd;
    control(watch, EPOLL_CTL_ADD, events);
}

void watch_set(struct watch *watch, uint32_t events)
{
    if (events != watch->events)
        control(watch, EPOLL_CTL_MOD, events);
}

int watch_release(struct watch *watch)
{
    control(watch, EPOLL_CTL_DEL, 0);
    watch->open = false;
    return watch->fd;
}

void watch_close(struct watch *watch)
{
    if (watch->open)
        close(watch_release(watch));
}

static void set_alarm(void)
{
    struct timer *first = TAILQ_FIRST(&timers);
    struct itimerspec when = {0};

    if (first) {
        when.it_value.tv_sec = first->due / 1000;
        when.it_value.tv_nsec = first->due % 1000 * 1000000;
    }
    checked(timerfd_settime(alarm_clock.fd, TFD_TIMER_ABSTIME, &when, NULL));
}

void timer_start(struct timer *timer, uint64_t milliseconds)
{
    struct timer *later;

    timer_stop(timer);
    timer->running = true;
    timer->due = now + MAX(milliseconds, 1);
    TAILQ_FOREACH(later, &timers, link)
        if (later->due > timer->due)
            break;
    if (later)
        TAILQ_INSERT_BEFORE(later, timer, link);
    else
        TAILQ_INSERT_TAIL(&timers, timer, link);
    if (timer == TAILQ_FIRST(&timers))
        set_alarm();
}

void timer_stop(struct timer *timer)
{
    if (timer->running)
        TAILQ_REMOVE(&timers, timer, link);
    timer->running = false;
}

static void expire_timers(struct watch *watch, uint32_t events)
{
    struct timer *timer;

    while ((timer = TAILQ_FIRST(&timers)) && timer->due <= now) {
        timer_stop(timer);
        timer->expired(timer);
    }
    set_alarm();
}

static uint64_t nanoseconds(clockid_t clock)
{
    struct timespec time;

    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

static void read_clock(void)
{
    now_us = nanoseconds(CLOCK_MONOTONIC) / 1000;
    now = now_us / 1000;
}

uint64_t loop_now(void)
{
    return now;
}

uint64_t loop_now_us(void)
{
    return now_us;
}

void loop_init(void)
{
    epoll = checked(epoll_create1(EPOLL_CLOEXEC));
    doorbell.ready = collect_posted;
    watch_open(&doorbell, checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
               EPOLLIN);
    alarm_clock.ready = expire_timers;
    watch_open(&alarm_clock,
               checked(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC)), EPOLLIN);
    read_clock();
}

void loop_await_replies(int change)
{
    awaited_replies += change;
}

/* A loop that sleeps is woken by each reply, and interrupts whoever else uses
 * the CPU: often the very programs that carry its requests. If it lets them
 * run first, it finds several replies, and they get several requests. With a
 * CPU to itself it goes on at once.
 *
 * A program that only computes would take a whole time slice at every turn. So
 * the loop stops for a while if giving way leaves it little of the CPU. */
static void give_way(void)
{
    static uint64_t away, work_at_review, rest_until;

    if (awaited_replies < MANY_REPLIES || now < rest_until)
        return;
    if (away == 0)
        work_at_review = nanoseconds(CLOCK_THREAD_CPUTIME_ID);

    uint64_t before = nanoseconds(CLOCK_MONOTONIC);
    sched_yield();
    away += nanoseconds(CLOCK_MONOTONIC) - before;

    if (away >= REVIEW_AFTER_NS) {
        uint64_t work = nanoseconds(CLOCK_THREAD_CPUTIME_ID) - work_at_review;

        if (away > MAX_AWAY_PER_WORK * work)
            rest_until = now + REST_MS;
        away = 0;
    }
}

void loop_run(void)
{
    for (run_tasks(); !stopping; run_tasks()) {
        struct epoll_event events[32];

        give_way();
        int count = epoll_wait(epoll, events, COUNT(events), -1);
        if (count < 0 && errno == EINTR)
            continue;
        checked(count);
        read_clock();
        for (int i = 0; i < count; i++) {
            struct watch *watch = events[i].data.ptr;

            if (watch->open)
                watch->ready(watch, events[i].events);
        }
    }
    stopping = false;
}

void loop_stop(void)
{
    stopping = true;
}
