/* Requests to every version of the store, each told to its history. The first
 * volume is reached through the relay's stack, and the others directly.
 *
 * This has the three calls of guest.h that an instance makes.
 */
#pragma once

#include "instance.h"
#include "versions.h"

/* Chooses how the tenant behaves in this schedule. It starts at rest. */
void tenant_init(void);
/* Lets it send so many more random requests, in bursts. 0 calls a halt. */
void tenant_allow(unsigned requests);
/* Whether it has sent them all, and no request or order is open. */
bool tenant_is_done(void);
/* Waits for that. */
void tenant_finish(void);

/* Sends one request, whatever is allowed. */
void tenant_send(struct version *version, enum storm_op op, uint64_t offset,
                 uint64_t length);
/* Gives up on a request, as an initiator does whose time has run out. */
void tenant_abort(void);
/* Asks a relay that was replaced, which must serve nothing. */
void tenant_tempt(struct instance *old);

/* The requests that have found no room so far. */
unsigned tenant_refusals(void);
