/* What changes on the way when a session is a host's own, not a relay's. A
 * host neither knows the binding's initiator name nor keeps to the terms. */
#pragma once

#include "terms.h"

/* Makes a login request that has been checked into one by the binding. The
 * PDU has room for TEXT_PDU_SIZE bytes of keys. Refuses like the checks. */
int passthrough_rename(const struct login *login, const struct terms *terms,
                       uint8_t *pdu, struct storm_error *error);

/* Turns a command into one that the target refuses, as a disk that lacked the
 * command would. Ending the connection would only bring the command again. */
void passthrough_disarm(const struct terms *terms,
                        const struct framing *framing, uint8_t *header);
