/* Reads everything that is in use: the offline check, and the scrub. */
#pragma once

#include "store/state.h"

/* Fiber. As store_check, at so many bytes a second, or 0 for any. The rows
 * that it finds damaged become suspects. */
int inspect_store(struct store *store, uint64_t rate,
                  struct store_findings *findings, store_loss_fn *lost,
                  void *context, struct storm_error *error);
