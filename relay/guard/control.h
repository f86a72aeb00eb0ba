/* The socket on which the steering agent says which legs are open. */
#pragma once

#include "core/error.h"

/* Fails if this network namespace has a guard already. Only the user that
 * calls this is listened to. */
int control_open(struct storm_error *error);
