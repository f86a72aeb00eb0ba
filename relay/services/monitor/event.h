/* An event about a file: its fields, and its names without loss. */
#pragma once

#include <storm/service.h>

/* The longest line that the box agent takes. */
#define EVENT_MAX_SIZE (16 << 10)
#define EVENT_MAX_FIELDS 16

enum name_role {
    NAME_PATH,
    NAME_OLD_PATH,
    NAME_TARGET,
    NAME_LINK,
    NAME_ROLES
};

struct event {
    enum storm_severity severity;
    const char *type;
    const char *filesystem;
    const char *names[NAME_ROLES]; /* Any bytes. NULL for those it lacks. */
    /* Together, their texts stay under 1.5 KiB. */
    struct storm_field fields[EVENT_MAX_FIELDS];
    size_t field_count;
};

void event_add(struct event *event, const struct storm_field *fields);
/* Emits it, within EVENT_MAX_SIZE. A name that is shortened or is not UTF-8
 * also comes in hex. If there is no room even for that, events of the type
 * "name" go first with the pieces. Returns about how many bytes it all took. */
size_t event_send(const struct storm_stage *stage, const struct event *event);
