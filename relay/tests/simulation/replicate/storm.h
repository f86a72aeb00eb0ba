/* Faults at random, under load. */
#pragma once

#include "faults.h"
#include "set.h"

/* Returns just after an event of this type, or of any for NULL, or at limit. */
void await_event(const char *type, uint64_t limit);
/* Lets the guest work, and returns at some moment or just after some event. */
void let_time_pass(void);
/* Several faults, which overlap. Some may last beyond the call. */
void storm(void);

/* A copy, and the witness beside it. */
void afflict_host(size_t place, enum ailment ailment, uint64_t duration);
/* A store that is well goes down for a while, and any other is cured. */
void swap_sides(struct storage *store);
/* The store crashes, and comes back blank. */
void wipe(struct storage *store);
