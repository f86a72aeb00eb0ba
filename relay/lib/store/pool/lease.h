/* Whether this relay still has the store. */
#pragma once

#include "state.h"

/* A member has shown the claim, in a read that was sent at asked_at. */
void lease_renew(struct member *member, uint64_t asked_at);
/* Whether no other relay can have read the journal before `when`. */
bool lease_covers(const struct pool *pool, uint64_t when);
/* Whether the members were heard from so lately that they may be written. */
bool lease_allows_writes(const struct pool *pool);
bool lease_wants_heartbeat(const struct member *member);
/* Another relay has the store, as this member shows. */
void lease_fence(const struct member *member);
