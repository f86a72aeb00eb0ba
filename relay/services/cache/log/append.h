/* Writes, zeroes and discards, which go into the ring in one record at a time,
 * so that no record follows one that is not durable. */
#pragma once

#include "state.h"

/* It takes flushes too. */
void append_submit(struct log *log, struct storm_io *io);
/* Fiber. Returns once the log is closing. */
void append_run(struct log *log);
/* For the timer watch: ends the waiting requests that are aborted. */
void append_watch(void *context);
