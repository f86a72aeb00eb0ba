/* The requests that are not SCSI: pings, text, logout and task management. */
#pragma once

#include "target/session.h"

int manage_receive(struct session *session, const uint8_t *header,
                   const uint8_t *data, struct storm_error *error);
/* With no orphan left, confirms the aborts and starts the waiting commands. */
void manage_resume(struct session *session);
