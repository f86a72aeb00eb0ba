/* The command "leakage": how much of a version captured members would reveal.
 */
#pragma once

#include "steward/steward.h"

struct leakage;

/* Starts a measurement, or tells of the last if it has the same id. *last is
 * NULL at first. */
int leakage_command(struct leakage **last, struct steward *steward,
                    const char *argument, struct storm_report *report,
                    struct storm_error *error);
/* Fiber, before the store is closed. These two take NULL. */
void leakage_stop(struct leakage *leakage);
void leakage_free(struct leakage *leakage);
