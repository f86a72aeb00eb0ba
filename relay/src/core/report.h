/* Fields as JSON, for events and control replies. */
#pragma once

#include <jansson.h>

#include <storm/service.h>

#include "core/loop.h"

struct storm_report {
    json_t *object;

    /* The rest is for the reply to a command. */
    bool is_held;
    struct task finished; /* Deferred once the object is complete. */
};

/* A JSON string of any bytes. In text that is not UTF-8, those above 127
 * appear as \xNN. */
json_t *report_text(const char *text);
/* A new object that holds the fields. */
json_t *report_fields(const struct storm_field *fields);
