/* Decides whether a copy that has connected may take part.
 *
 * Its LUN must be fit. If the record knows the copy, it must match the
 * landmarks; if not, it must be blank. Then a commit shows that no other relay
 * has taken over meanwhile, and makes durable what the copy needs. */
#pragma once

#include "volume.h"

/* The callback for a copy's leg. */
void admit_leg_changed(void *copy);
void admit_advance(struct volume *volume);
/* Whether any copy is still to be heard of, as far as it is connected. */
bool admit_is_busy(struct volume *volume);
