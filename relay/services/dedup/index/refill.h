/* A mark meets every stored block, in every version, with its checksum. So the
 * index can be made anew from one. That brings back hints that were lost, and
 * is the only way to be rid of those whose places have other content now. */
#pragma once

#include "state.h"

/* Whether a refill is due, or a collection so that runs can be believed. */
bool refill_is_due(const struct index *index);
/* Starts a fiber, which store_close ends. */
void refill_start(struct index *index);
