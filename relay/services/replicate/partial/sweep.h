/* Brings a copy up to date: compares the wanted part of what it has missed with
 * the original, at the rebuild's rate, and writes the blocks that differ. */
#pragma once

#include "state.h"

/* Takes the next step, if one is due. It is for the copy's sweep_timer. */
void sweep_continue(void *copy);
