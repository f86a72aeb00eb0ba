#include "differences.h"

#include <stdlib.h>

/* The rest can be had with the command. */
#define MAX_EVENTS 100
/* JSON may take six bytes for one of a name. */
#define PAGE_BYTES (6 * KIB)
#define RANGE_BYTES 16

bool differences_add(struct differences *list, struct difference range)
{
    struct difference *last =
        list->count ? &list->ranges[list->count - 1] : NULL;

    if (last && last->offset + last->length == range.offset &&
        last->copies == range.copies) {
        last->length += range.length;
        return true;
    }
    if (list->count == MAX_DIFFERENCES)
        return false;
    if (!list->ranges)
        list->ranges = storm_allocate(MAX_DIFFERENCES * sizeof range);
    list->ranges[list->count++] = range;
    return true;
}

#define RANGE_FIELDS(range, names)                                             \
    STORM_FIELDS(STORM_NUMBER("offset", (range)->offset),                      \
                 STORM_NUMBER("length", (range)->length),                      \
                 STORM_TEXT("copies", names))

void differences_announce(struct differences *list, struct volume *volume,
                          uint64_t offset)
{
    for (; list->announced < MIN(list->count, MAX_EVENTS); list->announced++) {
        const struct difference *range = &list->ranges[list->announced];
        char names[NAMES_SIZE];

        if (range->offset + range->length >= offset)
            return;
        volume_name_copies(volume, range->copies, ",", names, sizeof names);
        storm_stage_event(volume->stage, STORM_ERROR, "differs",
                          RANGE_FIELDS(range, names));
    }
}

void differences_report(const struct differences *list, struct volume *volume,
                        uint64_t offset, struct storm_report *report)
{
    size_t at = 0;

    while (at < list->count && list->ranges[at].offset < offset)
        at++;
    storm_report_append(report, "ranges", NULL);
    for (size_t bytes = 0; at < list->count && bytes < PAGE_BYTES; at++) {
        const struct difference *range = &list->ranges[at];
        char names[NAMES_SIZE];

        volume_name_copies(volume, range->copies, ",", names, sizeof names);
        storm_report_append(report, "ranges", RANGE_FIELDS(range, names));
        bytes += RANGE_BYTES + strlen(names);
    }
    storm_report_add(
        report, STORM_FIELDS(STORM_NUMBER(
                    "next", at < list->count ? list->ranges[at].offset : 0)));
}

void differences_clear(struct differences *list)
{
    free(list->ranges);
    *list = (struct differences){0};
}
