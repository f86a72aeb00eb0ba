#include "core/error.h"

#include <ctype.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int storm_fail(struct storm_error *error, int code, const char *format, ...)
{
    struct storm_error fresh = {.code = code};
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(fresh.message, sizeof fresh.message, format, arguments);
    va_end(arguments);
    *error = fresh;
    return -code;
}

int fail_errno(struct storm_error *error, const char *format, ...)
{
    int code = errno;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    return storm_fail(error, code, "%s: %s", error->message, strerror(code));
}

int fail_about(struct storm_error *error, const char *subject)
{
    return storm_fail(error, error->code, "%s: %s", subject, error->message);
}

bool is_temporary(const struct storm_error *error)
{
    return error->code == EAGAIN || error->code == ETIMEDOUT;
}

void log_line(const char *format, ...)
{
    char line[1024];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    for (char *at = line; *at; at++)
        if (iscntrl((unsigned char)*at))
            *at = '?';
    /* A pipe that nobody reads must not stall the volume. */
    if (poll(&(struct pollfd){STDERR_FILENO, POLLOUT, 0}, 1, 0) != 0)
        fprintf(stderr, "storm-relay: %s\n", line);
}
