/* The control socket: a line of JSON in, a line of JSON out. */
#pragma once

#include "daemon/relay.h"

int control_open(struct relay *relay, const char *path,
                 struct storm_error *error);
/* Removes the socket, if there is one. */
void control_close(void);
