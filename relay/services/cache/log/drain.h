/* When the log drains, and when it must not. */
#pragma once

#include "state.h"

/* Fiber. Returns once the log is closing, and is empty or cannot drain. */
void drain_run(struct log *log);
