/* The work on runs. All but tidy_start_* needs a fiber. */
#pragma once

#include "state.h"

/* Writes the unsaved hints as a new run. */
int tidy_save(struct index *index);
/* Writes the manifest if it is stale or the last, and then discards the runs
 * that were retired. */
int tidy_publish(struct index *index, bool is_last);

/* Each starts a fiber if there is such work, and returns whether it did. */

/* Reads a run through, to check it and to give it a better filter. */
bool tidy_start_scan(struct index *index);
/* Makes one run of several, so that each is far larger than all newer ones. */
bool tidy_start_merge(struct index *index);

/* After an error, or for want of room: nothing is begun for a while. */
void tidy_rest(struct index *index);
