/* Task management: aborts and resets (RFC 7143, 11.5). */
#pragma once

#include "target/session.h"

void manage_receive(struct session *session, const uint8_t *header);
/* With no orphan left, confirms the aborts and starts the waiting commands. */
void manage_resume(struct session *session);
