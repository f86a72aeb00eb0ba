/* What keeps a command busy, and how it goes on afterwards. */
#pragma once

#include "scsi/lun.h"

/* Starts a request on the command's extent. If that succeeds, next follows,
 * unless it is NULL. */
uint32_t progress_request(struct scsi_command *command, enum storm_op op,
                          uint32_t flags, void *data, scsi_step_fn *next);
/* Takes a step's outcome. Unless the command is busy, that ends it. */
void progress_settle(struct scsi_command *command, uint32_t outcome);
/* Takes a command out of the task set, which may let others start. */
void progress_leave(struct scsi_command *command);
