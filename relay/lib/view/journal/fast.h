/* Reads one of ext4's fast commits, which describe changes to files. */
#pragma once

#include "log.h"
#include "super.h"

/* Fills in the commit, whose sequence is set, from the blocks at *position, and
 * moves that past them. Returns 1, 0 or an error. What is incomplete, not
 * understood or over the budget gives 0: the full commit will repeat it. */
int jbd2_read_fast(const struct jbd2_super *super, struct jbd2_log *log,
                   size_t budget, uint32_t *position,
                   struct journal_commit *commit, struct storm_error *error);
