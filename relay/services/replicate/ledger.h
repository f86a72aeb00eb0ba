/* Carries the state of a volume to and from its record. */
#pragma once

#include "volume.h"

/* Takes up the draft, as after a crash: a clean stop has left no intent. */
void ledger_load(struct volume *volume);
/* Commits each copy's state and what it has missed. Returns a ticket. */
uint64_t ledger_commit(struct volume *volume);
/* A ticket of 0 stands for nothing to wait for. */
bool ledger_is_durable(const struct volume *volume, uint64_t ticket);
/* Keeps in the intent only what must be there, and what is in `recent`. Follow
 * it with ledger_commit at once. */
void ledger_trim_intent(struct volume *volume);
bool ledger_has_intent(const struct volume *volume);
