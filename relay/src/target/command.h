/* The life of a session's SCSI commands: admission, running, and aborts. */
#pragma once

#include "target/session.h"

int command_receive(struct session *session, const uint8_t *header,
                    struct storm_error *error);
/* The two halves of a Data-Out PDU: its header has come, and its data has. */
int command_place_data(struct session *session, const uint8_t *header,
                       uint8_t **data, struct storm_error *error);
int command_receive_data(struct session *session, const uint8_t *header,
                         bool is_damaged, struct storm_error *error);

/* Starts the waiting commands whose turn has come. */
void commands_admit(struct session *session);
/* Once the target is stopping, a session ends when nothing of it runs. */
void commands_drain(struct session *session);

/* An aborted command gets no reply. If it is in the stack it becomes an
 * orphan. command_abort returns whether the tag was known. */
bool command_abort(struct session *session, uint32_t tag);
void commands_abort(struct session *session);
/* The same on another session's behalf: each ends with TASK ABORTED. */
void commands_abort_for_other(struct session *session);
