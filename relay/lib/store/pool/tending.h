/* What is done for each member, one step at a time, on a fiber: from the survey
 * to going live, and then heartbeats and superblocks. */
#pragma once

#include "state.h"

/* Starts the next step of each member that has one. */
void tending_advance(struct pool *pool);
/* Whether its label has the claim that the pool makes now. */
bool tending_is_claimed(const struct member *member);
