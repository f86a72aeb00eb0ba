/* The commands that the disk knows, and what each needs. */
#pragma once

#include "scsi/reserve.h"

enum trait {
    /* Works on any LUN number, and while a unit attention is pending. */
    ALWAYS = 1 << 0,
    /* Needs nothing of the stack and changes nothing, so it ends at once. */
    QUERY = 1 << 1,
    CHANGES_DATA = 1 << 2,
    /* The CDB names blocks, and they pass through memory. */
    MOVES_BLOCKS = 1 << 3,
    /* They are also read into a buffer beside the data. */
    READS_BACK = 1 << 4,
    /* Names its blocks in its data. Only a thin disk has it. */
    UNMAPS = 1 << 5,
    /* Runs with no other command on its blocks, or on the disk. */
    ATOMIC = 1 << 6,
    SERIAL = 1 << 7,
    /* Not even the length of its CDB is known. */
    UNKNOWN = 1 << 8,
};

struct operation {
    scsi_step_fn *start;
    unsigned traits;
    enum access access;
    /* The bits of the CDB that count, from its second byte on. */
    uint8_t usage[CDB_SIZE - 1];
    /* Instead of the above: an operation for each service action. */
    const struct operation *actions;
};

/* Never NULL: what the disk does not know has an operation that refuses. */
const struct operation *operation_find(const struct lun *lun,
                                       const uint8_t *cdb);
