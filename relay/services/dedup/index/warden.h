/* The fiber that saves hints, and starts the other work when it is due. */
#pragma once

#include "state.h"

/* It counts among the index's fibers, and ends when that is stopping. */
void warden_start(struct index *index);
