/* The answer to the control socket's status command. */
#pragma once

#include "daemon/relay.h"

void status_report(const struct relay *relay, struct storm_report *reply);
