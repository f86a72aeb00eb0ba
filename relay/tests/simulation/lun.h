/* A store as a SCSI disk: as much of one as a leg uses. */
#pragma once

#include "initiator/exchange.h"
#include "storage.h"

/* Returns false for a command that only asks about the disk. */
bool lun_decode(const struct scsi_task *task, struct storm_io *io);
/* Fills in the answer to such a question. */
void lun_describe(const struct storage *store, struct scsi_task *task);
/* For the result of storage_execute. */
enum sense lun_sense(int err);
