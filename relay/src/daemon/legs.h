/* The relay's connections to storage: which there are, and their secrets. */
#pragma once

#include "daemon/relay.h"

/* Adds those that the command line names, and lets services add more. */
int legs_init(struct relay *relay, struct storm_error *error);
/* Fails if a leg has a user, and there is no secret for it. */
int legs_assign_secrets(struct relay *relay, struct storm_error *error);
void legs_free(struct relay *relay);
