/* Who has which seat, and who may get one. */
#pragma once

#include "state.h"

/* Decides what a surveyed member is, by the table. */
void roster_place(struct member *member);
/* Whether a disk is large enough for the store, and has fitting sectors. */
int roster_check_fit(const struct member *member, struct storm_error *error);
/* The slot for a candidate, when those in `present` serve. It is one of the
 * table's if the candidate replaces a member. If there is none it is NO_SLOT,
 * and the member has the reason. */
unsigned roster_vacancy(struct member *member, slot_set present);
/* Whether these make a write quorum, with replacements if need be. */
bool roster_suffices(struct pool *pool, slot_set present);

/* These change the table, and return whether they did. */
bool roster_seat_joiner(struct pool *pool, bool only_replacing);
bool roster_rename(struct pool *pool);
bool roster_drop_emptied(struct pool *pool);

/* Works out pool->retiring from the names. */
void roster_note_retiring(struct pool *pool);
/* The slot that has this name in the table, or NO_SLOT. */
unsigned roster_find(const struct pool *pool, const char *name);
