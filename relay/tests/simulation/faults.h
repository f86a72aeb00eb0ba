/* Making stores ill, and well again. */
#pragma once

#include "storage.h"

#define FOR_GOOD UINT64_MAX

/* Takes the place of the ailment that the store has. */
void afflict(struct storage *store, enum ailment ailment, uint64_t duration);
void cure(struct storage *store);
/* The ailment lasts until the next cure. */
void prolong(struct storage *store);

enum ailment any_ailment(void);
/* One that a local file can have. */
enum ailment any_local_ailment(void);
