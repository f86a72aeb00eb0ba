/* What the control socket can be asked. */
#pragma once

#include "daemon/relay.h"

#define COMMAND_MAX_SIZE (64 * KIB)

/* Carries out one line of JSON, and finishes the reply now or later. */
void commands_run(struct relay *relay, const char *line, size_t length,
                  struct storm_report *reply);
