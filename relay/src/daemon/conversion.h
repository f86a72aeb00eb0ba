/* --import and --export: what is copied to where, and whether it may be. */
#pragma once

#include "daemon/relay.h"

/* Blocks, and writes nothing. Opens the stack and sets up relay->copy. */
int conversion_open(struct relay *relay, struct storm_error *error);
