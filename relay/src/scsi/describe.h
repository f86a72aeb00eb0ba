/* The commands that ask about the disk. */
#pragma once

#include "scsi/lun.h"

scsi_step_fn describe_inquiry, describe_luns, describe_sense;
scsi_step_fn describe_capacity_10, describe_capacity_16, describe_lba_status;
scsi_step_fn describe_defects, describe_task_functions;
