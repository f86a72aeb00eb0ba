/* The commands that ask about the disk. Each returns its sense. */
#pragma once

#include "scsi/lun.h"

uint32_t describe_inquiry(struct scsi_command *command);
uint32_t describe_luns(struct scsi_command *command);
uint32_t describe_sense(struct scsi_command *command);
uint32_t describe_modes(struct scsi_command *command);
uint32_t describe_capacity_10(struct scsi_command *command);
uint32_t describe_service_action(struct scsi_command *command);
