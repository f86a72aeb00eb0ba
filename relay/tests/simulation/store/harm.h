/* What befalls members. */
#pragma once

#include "site.h"

/* How many more members the store must be able to do without. */
unsigned harm_allowance(void);
/* One that is whole, or NULL. */
struct member *any_sound_member(void);

void harm_afflict(struct member *member, enum ailment ailment,
                  uint64_t duration);
/* Writes on their way are torn or dropped, and any part of its cache is lost.
 * It is back at once. */
void harm_cut_power(struct member *member);
/* Takes it away for good, and has the next relay retire it. */
void harm_write_off(struct member *member);
void harm_wipe(struct member *member);
/* Without a sign: anything from one bit to all that it holds. */
void harm_corrupt(struct member *member);

/* While no relay runs: loses, wipes or corrupts so many sound members. */
void harm_some(unsigned count);
