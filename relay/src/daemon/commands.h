/* What the control socket can be asked. */
#pragma once

#include <jansson.h>

#include "daemon/relay.h"

#define COMMAND_MAX_SIZE (64 * KIB)

/* Returns the reply to one line of JSON. */
json_t *commands_run(struct relay *relay, const char *line, size_t length);
