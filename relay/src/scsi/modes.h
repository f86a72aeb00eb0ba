/* MODE SENSE and MODE SELECT. Only write protection can be changed. */
#pragma once

#include "scsi/lun.h"

scsi_step_fn modes_sense, modes_select;
