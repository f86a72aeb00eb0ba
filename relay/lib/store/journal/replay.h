/* Brings back the log after an unclean stop. It writes nothing. */
#pragma once

#include "store/state.h"

/* Fiber. The journal has the root's id and sequence, and the log is empty. A
 * salvage takes what it finds. */
int replay_journal(struct store *store, bool is_salvage,
                   struct storm_error *error);
