/* Makes a new tree out of an old one and changes to it. */
#pragma once

#include "catalogue.h"
#include "store/journal/log.h"
#include "store/space/scribe.h"

/* Fiber. The changes are in order, do not overlap, and have their places. An
 * error is left in the scribe, and then the new tree is not to be used. */
void merge_changes(struct scribe *scribe, struct version *version,
                   const struct entry *changes, size_t count);
