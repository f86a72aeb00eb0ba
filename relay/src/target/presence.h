/* Which initiators may have some of the disk in their caches. */
#pragma once

#include "target/session.h"

/* For a normal session that ends. */
void presence_note_end(const struct session *session);
/* Forgets the absentees that these accounts, the next, will not let back in. */
void presence_note_accounts(struct target *target, const struct accounts *next);
/* Fails with EBUSY if an initiator is logged in, or is an absentee. */
int presence_check_none(const struct target *target, struct storm_error *error);
