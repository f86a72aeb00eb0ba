/* The one task set that all sessions share: which commands may run at the
 * same time, and what each must pass before it starts. */
#pragma once

#include "scsi/lun.h"

void taskset_init(struct lun *lun);

/* Reads the CDB, which the calls below rely on. */
void taskset_prepare(struct scsi_command *command);
/* Whether the command needs nothing of the stack, and so ends at once. */
bool taskset_is_query(const struct scsi_command *command);
bool taskset_changes_data(const struct scsi_command *command);
/* The memory that the command will take, with so much data sent for it. */
uint32_t taskset_footprint(const struct scsi_command *command, uint32_t data);

/* Calls done once, perhaps before returning. */
void taskset_submit(struct scsi_command *command);
/* Aborts a submitted command. Returns true if it had not started, and then
 * done is never called. Otherwise it takes no step beyond the present one. */
bool taskset_withdraw(struct scsi_command *command);
