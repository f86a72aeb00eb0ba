/* The requests that come from above. */
#pragma once

#include "service.h"

void cache_submit(void *self, struct storm_io *io);
/* Calls quiet, with the cache, when no prefetch is open. */
void requests_stop(struct cache *cache, storm_callback_fn *quiet);
