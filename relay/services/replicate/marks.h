/* Chooses the record's landmarks from data that passes by. */
#pragma once

#include "volume.h"

/* The trusted copies all hold this data now, and the caller has it locked. */
void marks_offer(struct volume *volume, uint64_t offset, const void *data,
                 uint64_t length);
/* The range is locked, and is about to change. */
void marks_withdraw(struct volume *volume, uint64_t offset, uint64_t length);
/* Adds to the draft what was offered and has become durable. Returns whether
 * there was any: then follow it with ledger_commit. */
bool marks_plant(struct volume *volume);
/* Whether it is worth a commit to do that now. */
bool marks_are_due(const struct volume *volume);

/* Copies the draft, with just the landmarks that this copy must match. Returns
 * whether one of them would expose a blank disk. */
bool marks_for(const struct copy *copy, struct record *record);
