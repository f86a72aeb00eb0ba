/* What the control socket is told, and may ask. */
#pragma once

#include "service.h"

void cache_status(void *self, struct storm_report *report);
int cache_command(void *self, const char *action, const char *argument,
                  struct storm_report *report, struct storm_error *error);
