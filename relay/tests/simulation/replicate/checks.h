/* What must hold besides the model: the relay serves, heals, and keeps copies
 * equal. */
#pragma once

#include "set.h"

/* Whether the relay takes a write and a flush within limit. Halts the guest. */
bool takes_writes(uint64_t limit);

/* Whether, within limit, every member is in-sync, voting or retired, and the
 * volume is as large as its copies. */
bool heals(uint64_t limit);

/* Halts the guest, reads the whole volume through the relay, and compares the
 * copies that it calls in-sync. */
void check_contents(void);
/* After a clean stop of a healthy relay: all are equal, and flushed. */
void check_images(void);

/* Runs a verify to its end, and returns how many ranges differ. */
unsigned count_differences(void);
void start_verify(void);
