/* Timers, watches and worker threads, as services see them. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "core/blame.h"
#include "core/error.h"
#include "core/loop.h"

/* Some 35 years. More could wrap around, and so fire at once. */
#define FOREVER_MS (UINT64_C(1) << 40)

struct storm_timer {
    struct timer timer;
    struct task soon;
    storm_callback_fn *expired;
    void *context;
    const char *service;
};

uint64_t storm_now(void)
{
    return loop_now();
}

static void fire(struct storm_timer *timer)
{
    BLAME(timer->service);

    timer->expired(timer->context);
}

static void timer_expired(struct timer *timer)
{
    fire(CONTAINER(timer, struct storm_timer, timer));
}

static void turn_ended(struct task *task)
{
    fire(CONTAINER(task, struct storm_timer, soon));
}

struct storm_timer *storm_timer_new(storm_callback_fn *expired, void *context)
{
    struct storm_timer *timer = NEW(struct storm_timer);

    *timer = (struct storm_timer){
        .timer.expired = timer_expired,
        .soon.run = turn_ended,
        .expired = expired,
        .context = context,
        .service = blamed,
    };
    return timer;
}

void storm_timer_start(struct storm_timer *timer, uint64_t milliseconds)
{
    REQUIRE_LOOP();
    task_cancel(&timer->soon);
    timer_start(&timer->timer, MIN(milliseconds, FOREVER_MS));
}

void storm_timer_soon(struct storm_timer *timer)
{
    REQUIRE_LOOP();
    timer_stop(&timer->timer);
    task_defer_late(&timer->soon);
}

void storm_timer_free(struct storm_timer *timer)
{
    REQUIRE_LOOP();
    if (!timer)
        return;
    timer_stop(&timer->timer);
    task_cancel(&timer->soon);
    free(timer);
}

struct storm_watch {
    struct watch watch;
    struct task release;
    storm_callback_fn *ready;
    void *context;
    const char *service;
};

static void became_ready(struct watch *inner, uint32_t events)
{
    struct storm_watch *watch = CONTAINER(inner, struct storm_watch, watch);
    BLAME(watch->service);

    watch->ready(watch->context);
}

static void release_watch(struct task *task)
{
    free(CONTAINER(task, struct storm_watch, release));
}

struct storm_watch *storm_watch_new(int fd, storm_callback_fn *ready,
                                    void *context)
{
    REQUIRE_LOOP();

    struct storm_watch *watch = NEW(struct storm_watch);
    *watch = (struct storm_watch){
        .watch.ready = became_ready,
        .release.run = release_watch,
        .ready = ready,
        .context = context,
        .service = blamed,
    };
    watch_open(&watch->watch, fd, EPOLLIN);
    return watch;
}

void storm_watch_pause(struct storm_watch *watch, bool paused)
{
    REQUIRE_LOOP();
    watch_set(&watch->watch, paused ? 0 : EPOLLIN);
}

void storm_watch_free(struct storm_watch *watch)
{
    REQUIRE_LOOP();
    if (!watch)
        return;
    watch_close(&watch->watch);
    task_defer(&watch->release);
}

struct worker {
    struct task finished;
    storm_callback_fn *work, *done;
    void *context;
    const char *service;
    pthread_t thread;
};

static void worker_finished(struct task *task)
{
    struct worker *worker = CONTAINER(task, struct worker, finished);
    BLAME(worker->service);

    pthread_join(worker->thread, NULL);
    worker->done(worker->context);
    free(worker);
}

static void *worker_main(void *argument)
{
    struct worker *worker = argument;

    blame_worker(worker->service, worker->work, worker->context);
    task_post(&worker->finished);
    return NULL;
}

void storm_work(storm_callback_fn *work, storm_callback_fn *done, void *context)
{
    struct worker *worker = NEW(struct worker);

    *worker = (struct worker){
        {.run = worker_finished}, work, done, context, blamed, 0};
    int err = pthread_create(&worker->thread, NULL, worker_main, worker);
    if (err) {
        log_line("cannot start a thread: %s", strerror(err));
        abort();
    }
}
