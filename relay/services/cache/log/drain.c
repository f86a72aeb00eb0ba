#include "drain.h"

#include "batch.h"
#include "witnesses.h"

#define IDLE_MS 1000
#define OLDEST_MS 30000
#define RETRY_MS 1000
#define RECONNECT_MS 200

/* ---- Pauses ---- */

void log_pause(struct log *log, void (*done)(void *context, int err),
               void *context)
{
    if (log->mode != LOG_SERVING) {
        log->paused += log_is_empty(log);
        done(context, log_is_empty(log) ? 0 : -EROFS);
        return;
    }

    struct pause *pause = NEW(struct pause);
    *pause =
        (struct pause){.position = log->head, .done = done, .context = context};
    TAILQ_INSERT_TAIL(&log->pauses, pause, link);
    condition_signal(&log->to_drain);
}

void log_resume(struct log *log)
{
    log->paused--;
    condition_signal(&log->to_drain);
}

/* Between batches: those that have drained far enough, or with an error all. */
static void answer_pauses(struct log *log, int err)
{
    struct pause *pause;

    while ((pause = TAILQ_FIRST(&log->pauses)) &&
           (err || log->header.tail >= MAX(pause->position, log->whole_from))) {
        TAILQ_REMOVE(&log->pauses, pause, link);
        log->paused += !err;
        pause->done(pause->context, err);
        free(pause);
    }
}

/* ---- Draining ---- */

/* Until then, writes to the same place gather, and are drained as one. */
static uint64_t time_to_wait(struct log *log)
{
    if (log_is_empty(log) || log->paused)
        return NEVER;
    if (storm_now() >= log->dirty_since + OLDEST_MS) {
        log->goal = log->head;
        log->dirty_since = storm_now();
    }
    if (log->is_closing || log->is_unsure || log->header.tail < log->goal ||
        !TAILQ_EMPTY(&log->pauses) || log->entries > MOST_ENTRIES / 2 ||
        log_used(log) + log->zero_bytes > log->header.ring_size / 2)
        return 0;
    return excess(MIN(log->appended_at + IDLE_MS, log->dirty_since + OLDEST_MS),
                  storm_now());
}

/* Waits for storage that is away as long as a request would. */
static int drain_patiently(struct log *log, struct storm_error *error)
{
    uint64_t deadline = NEVER;
    int err;

    while ((err = batch_drain(log, error)) == -ECANCELED) {
        deadline = MIN(deadline, storm_now() + log->run->patience_ms);
        if (storm_now() >= deadline)
            return storm_fail(error, ETIMEDOUT,
                              "cannot drain the log: the volume is away");
        fiber_sleep(RECONNECT_MS);
    }
    return err;
}

static int drain_once(struct log *log)
{
    struct storm_error error;

    log->is_draining = true;

    int err = drain_patiently(log, &error);
    log->is_draining = false;
    log_note_trouble(log, &log->drain_trouble, err < 0 ? &error : NULL);
    condition_signal(&log->to_append);
    answer_pauses(log, err);
    return err;
}

/* The appender may owe a last record. */
static bool is_alone(const struct log *log)
{
    return log->is_closing && !log->is_appending;
}

static void rest_after_failure(struct log *log)
{
    uint64_t end = storm_now() + RETRY_MS;

    while (storm_now() < end && !is_alone(log))
        condition_wait(&log->to_drain, end - storm_now());
}

void drain_run(struct log *log)
{
    for (;;) {
        if (witnesses_are_due(log))
            witnesses_swear(log);
        answer_pauses(log, 0);

        uint64_t wait = time_to_wait(log);
        bool is_last = is_alone(log);

        if (is_last && log_is_empty(log))
            return;
        if (wait && !witnesses_are_due(log)) {
            condition_wait(&log->to_drain, wait);
        } else if (!wait && drain_once(log) < 0) {
            if (is_last)
                return;
            rest_after_failure(log);
        }
    }
}
