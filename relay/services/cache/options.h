#pragma once

#include "service.h"

extern const struct storm_option cache_options[];

bool cache_wants_classes(const struct storm_stage *stage);
/* In create. With write=back it makes the log. */
int cache_read_options(struct cache *cache, struct storm_error *error);
