/* SCSI commands on a session: admission, their data, and their replies. */
#pragma once

#include "target/session.h"

int command_receive(struct session *session, const uint8_t *header,
                    struct storm_error *error);
/* The two halves of a Data-Out PDU: its header has come, and its data has. */
int command_place_data(struct session *session, const uint8_t *header,
                       uint8_t **data, struct storm_error *error);
int command_receive_data(struct session *session, const uint8_t *header,
                         struct storm_error *error);

/* Starts the waiting commands that fit in the budget. */
void commands_admit(struct session *session);

/* An aborted command gets no reply. If it is running it becomes an orphan.
 * command_abort returns whether the tag was known. */
bool command_abort(struct session *session, uint32_t tag);
void commands_abort(struct session *session);
