#pragma once

#include "service.h"

extern const struct storm_option disperse_options[];

int disperse_read_settings(struct disperse *disperse,
                           struct storm_error *error);
/* Gives the store its members, and the names of those that are to leave. */
int disperse_read_members(struct disperse *disperse, struct storm_error *error);
