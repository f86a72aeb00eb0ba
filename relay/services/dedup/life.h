/* Formatting, opening and closing the store. */
#pragma once

#include "service.h"

int dedup_open(void *self, struct storm_geometry *exported,
               struct storm_error *error);
/* Fiber. Saves the index. */
void dedup_stop(void *self);
