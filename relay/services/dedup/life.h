/* Formatting, opening and closing the store. */
#pragma once

#include "service.h"

int dedup_open(void *self, struct storm_geometry *exported,
               struct storm_error *error);
void dedup_quiesce(void *self, storm_callback_fn *done, void *context);
