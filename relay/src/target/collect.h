/* The data of a write: immediate, unsolicited, and asked for. */
#pragma once

#include "target/task.h"

/* Fails if a command's PDU has data that the session does not allow. */
int collect_check(const struct session *session, const uint8_t *header,
                  struct storm_error *error);
/* Opens the first burst, if unsolicited data follows a new command. */
void collect_begin(struct command *command);
/* The bytes that the command has when it runs. */
uint32_t collect_length(const struct command *command);
/* Opens the next burst. Returns false if all the data is there. */
bool collect_more(struct command *command);

/* The two halves of a Data-Out PDU: its header has come, and its data has. */
int collect_place(struct command *command, const uint8_t *header,
                  uint8_t **data, struct storm_error *error);
int collect_receive(struct command *command, const uint8_t *header,
                    struct storm_error *error);
