/* Surveys all members, and finds the newest superblock. Runs on a fiber. */
#pragma once

#include "state.h"

/* Waits until each member is surveyed or has failed. With needs_all false, a
 * few that are slow are left behind. */
void gather_members(struct pool *pool, bool needs_all);
/* Takes every seat away, so that the next load reads all anew. */
void gather_anew(struct pool *pool);
/* Gathers, loads the table, seats the members, and checks their number. */
int gather_and_load(struct pool *pool, struct storm_error *error);
/* Fails unless a record on one member more than the parity must be on one of
 * these rings. */
int gather_check_rings(const struct pool *pool, slot_set rings,
                       struct storm_error *error);
/* Says why the member does not serve. Waiting helps if it cannot be reached. */
int gather_blame(const struct member *member, struct storm_error *error);
