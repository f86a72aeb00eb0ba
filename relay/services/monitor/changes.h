/* What an event says of a change. */
#pragma once

#include <storm/view.h>

#include "event.h"
#include "type.h"

/* The texts that such an event points to. */
struct change_texts {
    char mode[8], old_mode[8], changed[48];
};

enum type change_type(const struct storm_change *change);
bool change_is_of_directory(const struct storm_change *change);
/* Adds the fields of its type. */
void change_describe(const struct storm_change *change, struct event *event,
                     struct change_texts *texts);
