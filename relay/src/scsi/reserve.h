/* Who may use the disk (SPC-4): RESERVE and RELEASE, and the commands that ask
 * about persistent reservations. */
#pragma once

#include "scsi/lun.h"

/* What a command needs, each more than the one before. */
enum access {
    ACCESS_ANY,        /* Nothing, or it judges for itself. */
    ACCESS_UNRESERVED, /* That no other port has used RESERVE. */
    ACCESS_READ,
    ACCESS_WRITE,
};

enum reserve_in_action {
    RESERVE_READ_KEYS,
    RESERVE_READ_RESERVATION,
    RESERVE_REPORT_CAPABILITIES,
    RESERVE_READ_FULL_STATUS,
};

bool reserve_allows(const struct lun *lun, const struct nexus *nexus,
                    enum access access);

scsi_step_fn reserve_unit, reserve_release_unit, reserve_in;
