/* PERSISTENT RESERVE OUT (SPC-4).
 *
 * It runs with the disk to itself, so a port that it shuts out has no write
 * left that could still land. It changes a copy of the registry, which takes
 * effect once it has been saved.
 */
#pragma once

#include "scsi/lun.h"

enum persistent_action {
    PERSISTENT_REGISTER,
    PERSISTENT_RESERVE,
    PERSISTENT_RELEASE,
    PERSISTENT_CLEAR,
    PERSISTENT_PREEMPT,
    PERSISTENT_PREEMPT_AND_ABORT,
    PERSISTENT_REGISTER_ANY_KEY,
};

scsi_step_fn persistent_out;
