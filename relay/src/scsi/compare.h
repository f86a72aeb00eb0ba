/* The commands that read blocks to compare or combine them with their data.
 * Those that also write have their blocks to themselves meanwhile. */
#pragma once

#include "scsi/lun.h"

#define COMPARE_MAX_BLOCKS 255

scsi_step_fn compare_verify, compare_write_and_verify;
scsi_step_fn compare_and_write, compare_or_write;
