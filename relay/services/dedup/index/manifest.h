/* The first page of the hidden volume lists the runs. Both need a fiber. */
#pragma once

#include "state.h"

/* Takes in the runs, and clears away all else that may lie around. */
void manifest_load(struct index *index);
/* is_last says that no hint is unsaved, and that nothing more will change. */
int manifest_save(struct index *index, bool is_last);
