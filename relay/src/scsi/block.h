/* The commands that become block requests. Each returns its sense. */
#pragma once

#include "scsi/lun.h"

/* The bytes that the CDB's block count stands for. */
uint64_t block_length(const struct scsi_command *command);

uint32_t block_read(struct scsi_command *command);
uint32_t block_write(struct scsi_command *command);
uint32_t block_write_same(struct scsi_command *command);
uint32_t block_unmap(struct scsi_command *command);
uint32_t block_flush(struct scsi_command *command);
