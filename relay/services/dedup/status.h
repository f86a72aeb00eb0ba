/* Events and status. */
#pragma once

#include "service.h"

/* The pool's hook. */
void dedup_changed(void *self);
void dedup_status(void *self, struct storm_report *report);
