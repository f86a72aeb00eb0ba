/* Reading the legs' sizes anew, and waiting for the services to follow. */
#pragma once

#include "daemon/relay.h"

/* Holds the reply until the export has the new size, or time is up. */
int rescan_start(struct relay *relay, struct storm_report *reply,
                 struct storm_error *error);
