/* Finding what the log holds, and whether it may be laid over this volume. */
#pragma once

#include "state.h"

/* Fiber. Fills the index. With to_serve it also takes the log. */
int recover(struct log *log, bool to_serve, struct storm_error *error);
