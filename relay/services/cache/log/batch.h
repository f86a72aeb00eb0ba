/* Moving the oldest records to the disk below. */
#pragma once

#include "state.h"

/* Fiber. The log is not empty. -ECANCELED: a connection ended; try again. */
int batch_drain(struct log *log, struct storm_error *error);
