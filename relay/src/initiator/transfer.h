/* A block request as SCSI commands, one after another. */
#pragma once

#include "initiator/probe.h"

struct transfer {
    struct storm_io *io;
    uint64_t finished; /* Bytes. */
    uint64_t piece;    /* The bytes that the current command covers. */
    /* For a target without FUA, a flush follows the data. */
    bool owes_flush, flushing;
    struct scsi_task task;
    uint8_t unmap_list[UNMAP_HEADER_SIZE + UNMAP_RANGE_SIZE];
};

/* Verdicts that are not errors. */
enum transfer_verdict {
    TRANSFER_DONE = 0,
    TRANSFER_CONTINUE,
    TRANSFER_RETRY,
};

/* Sets up the task with the next command, or the same one again. */
void transfer_prepare(struct transfer *transfer, const struct lun_facts *facts);
/* Reads the task's result: a verdict, or a negative errno. */
int transfer_judge(struct transfer *transfer);
