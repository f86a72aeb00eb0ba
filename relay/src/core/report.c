#include "core/report.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/blame.h"
#include "core/error.h"

json_t *report_text(const char *text)
{
    json_t *string = json_string(text);

    if (string)
        return string;

    char *escaped = storm_allocate(4 * strlen(text) + 1), *end = escaped;
    for (const uint8_t *at = (const uint8_t *)text; *at; at++)
        end += sprintf(end, *at < 128 ? "%c" : "\\x%02x", *at);
    string = must(json_string(escaped));
    free(escaped);
    return string;
}

void storm_report_add(struct storm_report *report,
                      const struct storm_field *fields)
{
    for (; fields && fields->name; fields++)
        json_object_set_new(report->object, fields->name,
                            fields->text ? report_text(fields->text)
                                         : json_integer(fields->number));
}

void storm_report_append(struct storm_report *report, const char *list,
                         const struct storm_field *fields)
{
    json_t *items = json_object_get(report->object, list);

    if (!json_is_array(items)) {
        items = must(json_array());
        json_object_set_new(report->object, list, items);
    }
    if (fields)
        json_array_append_new(items, report_fields(fields));
}

void storm_report_hold(struct storm_report *report)
{
    report->is_held = true;
}

void storm_report_finish(struct storm_report *report,
                         const struct storm_error *error)
{
    REQUIRE_LOOP();
    REQUIRE(!blamed || (report->is_held && !report->finished.queue),
            "the answer was not held, or was sent already");
    json_object_set_new(report->object, "ok", json_boolean(!error));
    if (error)
        json_object_set_new(report->object, "error",
                            report_text(error->message));
    if (error && is_temporary(error))
        json_object_set_new(report->object, "retry", json_true());
    task_defer(&report->finished);
}

json_t *report_fields(const struct storm_field *fields)
{
    struct storm_report report = {.object = must(json_object())};

    storm_report_add(&report, fields);
    return report.object;
}
