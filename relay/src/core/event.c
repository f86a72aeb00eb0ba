#include "core/event.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#include "core/error.h"
#include "core/line.h"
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
static struct lines unwritten;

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

/* ---- With the lock held ---- */

static const char *timestamp(void)
{
    static char text[sizeof "2000-01-01T00:00:00.000000Z"];
    static time_t second;
    struct timeval now;
    struct tm parts;

    gettimeofday(&now, NULL);
    if (now.tv_sec != second || !*text)
        strftime(text, sizeof text, "%FT%T.000000Z",
                 gmtime_r(&now.tv_sec, &parts));
    second = now.tv_sec;
    for (char *at = text + sizeof text - 3; *at != '.'; now.tv_usec /= 10)
        *at-- = '0' + now.tv_usec % 10;
    return text;
}

/* An event that cannot be written leaves a gap in the sequence. */
static void write_out(size_t length)
{
    if (!length)
        return;

    bool failed = write(file, unwritten.text, length) < 0;

    if (failed && !file_failing)
        log_line("events are being lost: %s: %s", file_path, strerror(errno));
    file_failing = failed;
    lines_drop(&unwritten, length);
}

static void append(const char *service, enum storm_severity severity,
                   const char *type, const struct storm_field *fields)
{
    size_t earlier = unwritten.length;

    lines_add(&unwritten,
              STORM_FIELDS(
                  STORM_TEXT("time", timestamp()), STORM_NUMBER("epoch", epoch),
                  STORM_NUMBER("sequence", ++sequence),
                  STORM_TEXT("service", service), STORM_TEXT("type", type),
                  STORM_TEXT("severity", severities[severity])),
              fields);
    /* A full pipe could take a part of more, and so tear a line. */
    if (unwritten.length > PIPE_BUF)
        write_out(earlier);
}

/* ---- Emitting ---- */

void events_flush(void)
{
    pthread_mutex_lock(&lock);
    write_out(unwritten.length);
    pthread_mutex_unlock(&lock);
}

static void flush_is_due(struct task *task)
{
    events_flush();
}

static void log_event(const char *service, enum storm_severity severity,
                      const char *type, const struct storm_field *fields)
{
    json_t *details = report_fields(fields);
    char *text = must(json_dumps(details, JSON_ENSURE_ASCII));

    log_line("%s: %s %s %s", severities[severity], service, type, text);
    free(text);
    json_decref(details);
}

static void gather(const char *service, enum storm_severity severity,
                   const char *type, const struct storm_field *fields)
{
    severity = MIN(severity, STORM_CRITICAL);
    if (severity >= STORM_WARNING)
        log_event(service, severity, type, fields);
    pthread_mutex_lock(&lock);
    if (file >= 0)
        append(service, severity, type, fields);
    pthread_mutex_unlock(&lock);
}

void event_emit(const char *service, enum storm_severity severity,
                const char *type, const struct storm_field *fields)
{
    gather(service, severity, type, fields);
    events_flush();
}

void event_defer(const char *service, enum storm_severity severity,
                 const char *type, const struct storm_field *fields)
{
    static struct task flush = {.run = flush_is_due};

    gather(service, severity, type, fields);
    task_defer(&flush);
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
