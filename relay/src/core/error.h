#pragma once

#include <errno.h>

#include <storm/service.h>

/* Like storm_fail, with errno as the code and its text after the message. */
int fail_errno(struct storm_error *error, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* Puts "subject: " before the message, and returns the error again. */
int fail_about(struct storm_error *error, const char *subject);

/* Whether the same thing may work if it is tried again later. */
bool is_temporary(const struct storm_error *error);

/* Writes one line to standard error, whatever characters the text holds. */
void log_line(const char *format, ...) __attribute__((format(printf, 1, 2)));
