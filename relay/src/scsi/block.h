/* The commands that become plain block requests. */
#pragma once

#include "scsi/lun.h"

/* The address and count in a CDB, and the blocks that they stand for. */
struct extent cdb_extent(const uint8_t *cdb);
struct extent block_extent(const struct scsi_command *command);
/* Their size in bytes. */
uint64_t block_length(const struct scsi_command *command);
/* Returns the sense for blocks that one command cannot move. */
uint32_t block_check(const struct scsi_command *command);
/* Likewise, and fits the extent to the data that came for it. */
uint32_t block_check_data(struct scsi_command *command);
/* The flags for the command's write. */
uint32_t block_write_flags(const struct scsi_command *command);

scsi_step_fn block_read, block_write, block_write_same, block_unmap;
scsi_step_fn block_flush, block_prefetch, block_start_stop;
