#include "core/event.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#include "core/error.h"
#include "core/loop.h"
#include "core/report.h"

#define THROTTLE_WINDOW_MS 10000
#define THROTTLE_EVENTS 100

static const char *const severities[] = {"info", "warning", "error",
                                         "critical"};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static const char *file_path;
static int file = -1;
static bool file_failing;
static int64_t epoch, sequence;

static int open_file(struct storm_error *error)
{
    /* A reader that stalls on a pipe must not stall the volume. */
    int fd = open(file_path,
                  O_WRONLY | O_CREAT | O_APPEND | O_NONBLOCK | O_CLOEXEC, 0600);

    if (fd < 0)
        return fail_errno(error, "cannot open the events file %s", file_path);
    pthread_mutex_lock(&lock);
    if (file >= 0)
        close(file);
    file = fd;
    pthread_mutex_unlock(&lock);
    return 0;
}

int events_open(const char *path, struct storm_error *error)
{
    struct timeval now;

    gettimeofday(&now, NULL);
    epoch = (int64_t)now.tv_sec * 1000000 + now.tv_usec;
    file_path = path;
    return path ? open_file(error) : 0;
}

void events_reopen(void)
{
    struct storm_error error;

    if (file_path && open_file(&error) < 0)
        log_line("%s", error.message);
}

static json_t *timestamp(void)
{
    struct timeval now;
    struct tm parts;
    char seconds[32];

    gettimeofday(&now, NULL);
    strftime(seconds, sizeof seconds, "%FT%T", gmtime_r(&now.tv_sec, &parts));
    return json_sprintf("%s.%06ldZ", seconds, (long)now.tv_usec);
}

/* An event that cannot be written leaves a gap in the sequence. */
static void append(const json_t *event)
{
    char *line = must(json_dumps(event, JSON_COMPACT));
    struct iovec parts[] = {{line, strlen(line)}, {"\n", 1}};
    bool failed = writev(file, parts, COUNT(parts)) < 0;

    if (failed && !file_failing)
        log_line("events are being lost: %s: %s", file_path, strerror(errno));
    file_failing = failed;
    free(line);
}

void event_emit(const char *service, enum storm_severity severity,
                const char *type, const struct storm_field *fields)
{
    json_t *details = report_fields(fields);

    severity = MIN(severity, STORM_CRITICAL);
    if (severity >= STORM_WARNING) {
        char *text = must(json_dumps(details, JSON_ENSURE_ASCII));

        log_line("%s: %s %s %s", severities[severity], service, type, text);
        free(text);
    }

    pthread_mutex_lock(&lock);
    json_t *event = must(json_pack(
        "{so sI sI so so ss}", "time", timestamp(), "epoch", (json_int_t)epoch,
        "sequence", (json_int_t)++sequence, "service", report_text(service),
        "type", report_text(type), "severity", severities[severity]));
    json_object_update_missing(event, details);
    if (file >= 0)
        append(event);
    pthread_mutex_unlock(&lock);
    json_decref(event);
    json_decref(details);
}

void relay_event(enum storm_severity severity, const char *type,
                 const struct storm_field *fields)
{
    event_emit("relay", severity, type, fields);
}

void throttled_event(struct throttle *throttle, enum storm_severity severity,
                     const char *type, const struct storm_field *fields)
{
    if (loop_now() - throttle->window_start >= THROTTLE_WINDOW_MS)
        *throttle = (struct throttle){.window_start = loop_now()};
    if (throttle->seen < THROTTLE_EVENTS)
        relay_event(severity, type, fields);
    else if (throttle->seen == THROTTLE_EVENTS)
        relay_event(STORM_WARNING, "throttled",
                    STORM_FIELDS(STORM_TEXT("dropped_type", type)));
    throttle->seen++;
}
