/* The relay's side of the gate, at which a service makes writes wait. */
#pragma once

#include <storm/service.h>

/* Whether writes are being made to wait, for what may be a long time. */
bool gate_is_closed(void);

/* For a request that has come to a disk with a gate, and would change it.
 * Unless it may pass, the gate keeps it, and forwards it again later. */
bool gate_admits(struct storm_gate *gate, struct storm_io *io);
/* A request that was admitted has ended. */
void gate_leave(struct storm_gate *gate);
/* Some request was abandoned, and may be among those that wait. */
void gate_recheck(void);
