/* Fields as one line of JSON, without the cost of building an object. */
#pragma once

#include <storm/service.h>

/* Lines, one after another. Starts as zeroes. */
struct lines {
    char *text;
    size_t length, room;
};

/* Adds what Jansson would dump, compactly, for an object of the fields in head
 * and then those in rest. head has at least one, and rest may be NULL. Of a
 * name that comes twice, the one in head counts, or else the last. */
void lines_add(struct lines *lines, const struct storm_field *head,
               const struct storm_field *rest);
/* Takes away so many bytes at the start. */
void lines_drop(struct lines *lines, size_t length);
