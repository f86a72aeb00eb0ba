/* The log's part of the status, and the commands drain, pause and resume. */
#include "commands.h"

#define LONGEST_PAUSE 3600
/* What the C library takes for an extent and its node in the tree. An entry may
 * split another in two. */
#define ENTRY_MEMORY (2 * 80)
/* A record, a batch, and the writes that are made of that. */
#define BUFFER_MEMORY (19 * MIB)

size_t log_most_memory(const struct log *log)
{
    return log->header.ring_size / SECTOR * sizeof *log->sums +
           MOST_ENTRIES * ENTRY_MEMORY + BUFFER_MEMORY;
}

static const struct storm_error *trouble_of(const struct log *log)
{
    if (log->append_trouble.code)
        return &log->append_trouble;
    return log->drain_trouble.code ? &log->drain_trouble : NULL;
}

static const char *state_word(const struct log *log)
{
    if (log->is_lost)
        return "lost";
    if (trouble_of(log))
        return "failed";
    if (log->paused)
        return "paused";
    if (log->is_draining)
        return "draining";
    return log_is_empty(log) ? "clean" : "dirty";
}

void log_status(const struct log *log, struct storm_report *report)
{
    const struct storm_error *trouble = log ? trouble_of(log) : NULL;

    storm_report_add(
        report, STORM_FIELDS(
                    STORM_TEXT("log", log ? state_word(log) : "none"),
                    STORM_TEXT("log_reason", trouble ? trouble->message : ""),
                    STORM_NUMBER("log_size", log ? log->header.ring_size : 0),
                    STORM_NUMBER("log_used", log ? log_used(log) : 0),
                    STORM_NUMBER("log_requests", log ? log->entries : 0),
                    STORM_NUMBER("log_drained", log ? log->drained_bytes : 0)));
}

/* ---- Commands ---- */

struct order {
    struct log *log;
    struct storm_report *report;
    unsigned seconds; /* 0 only drains. */
};

void commands_resume(void *context)
{
    struct log *log = context;

    if (log->is_paused_by_command)
        log_resume(log);
    log->is_paused_by_command = false;
}

static void drained(void *context, int err)
{
    struct order *order = context;
    struct log *log = order->log;
    struct storm_error error = log->drain_trouble;

    if (err == 0 && order->seconds && !log->is_closing) {
        log->is_paused_by_command = true;
        storm_timer_start(log->pause_timer, order->seconds * 1000);
    } else if (err == 0) {
        log_resume(log);
        if (order->seconds)
            err = storm_fail(&error, EAGAIN, "the relay is stopping");
    } else if (!error.code) {
        storm_fail(&error, -err, "the log cannot drain: %s", strerror(-err));
    }
    log->has_pause_order &= !order->seconds;
    log_status(log, order->report);
    storm_report_finish(order->report, err < 0 ? &error : NULL);
    free(order);
}

static int read_seconds(const char *text, unsigned *seconds,
                        struct storm_error *error)
{
    size_t digits = strspn(text, "0123456789");

    *seconds = digits <= 4 && !text[digits] ? atoi(text) : 0;
    if (*seconds < 1 || *seconds > LONGEST_PAUSE)
        return storm_fail(error, EINVAL,
                          "pause takes the most seconds that it may last, from "
                          "1 to %d",
                          LONGEST_PAUSE);
    return 0;
}

int log_command(struct log *log, const char *action, const char *argument,
                struct storm_report *report, struct storm_error *error)
{
    struct order order = {.log = log, .report = report};

    if (!strcmp(action, "pause") &&
        read_seconds(argument ?: "", &order.seconds, error) < 0)
        return -error->code;
    if (!strcmp(action, "resume")) {
        storm_report_add(report,
                         STORM_FIELDS(STORM_NUMBER(
                             "was_paused", !log || log->is_paused_by_command)));
        if (log)
            commands_resume(log);
        return 0;
    }
    if (!log) {
        log_status(NULL, report);
        return 0;
    }
    if (log->is_paused_by_command || (order.seconds && log->has_pause_order))
        return storm_fail(error, EBUSY, "the log is paused; resume it first");
    log->has_pause_order |= order.seconds > 0;
    storm_report_hold(report);
    log_pause(log, drained, duplicate(&order, sizeof order));
    return 0;
}
