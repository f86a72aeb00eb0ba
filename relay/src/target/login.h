/* The target's half of a login (RFC 7143, section 6). */
#pragma once

#include "target/session.h"

/* Answers one request. The session's state changes when the login is through.
 * A refusal is sent to the initiator, and then the wire finishes. */
void login_receive(struct session *session, const uint8_t *header,
                   const uint8_t *data);
