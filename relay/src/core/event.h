/* The event stream: JSON Lines in a file, and warnings on standard error. */
#pragma once

#include <storm/service.h>

/* Starts the epoch. With no path, events reach standard error only. */
int events_open(const char *path, struct storm_error *error);
/* Opens the file anew, after it has been renamed away. */
void events_reopen(void);

/* Any thread. */
void event_emit(const char *service, enum storm_severity severity,
                const char *type, const struct storm_field *fields);
void relay_event(enum storm_severity severity, const char *type,
                 const struct storm_field *fields);
/* Loop only. Shares a system call with others of this turn, and is written
 * before the turn's replies are sent. */
void event_defer(const char *service, enum storm_severity severity,
                 const char *type, const struct storm_field *fields);
/* Writes those that were deferred, if the loop will not turn again. */
void events_flush(void);

/* Limits a kind of event that a peer can cause at will. */
struct throttle {
    uint64_t window_start;
    unsigned seen;
};

/* A relay event, unless there have been too many of late. */
void throttled_event(struct throttle *throttle, enum storm_severity severity,
                     const char *type, const struct storm_field *fields);
