/* Events, status and commands about the members. */
#pragma once

#include "service.h"

/* The pool's hook. */
void disperse_member_changed(void *self, const struct member_status *status);

void disperse_status(void *self, struct storm_report *report);
int disperse_command(void *self, const char *action, const char *argument,
                     struct storm_report *report, struct storm_error *error);
