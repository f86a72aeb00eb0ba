/* The SCSI disk that an initiator sees.
 *
 * Every command is either answered here or turned into block requests for the
 * top of the stack. None is passed on, so none can go around a service.
 */
#pragma once

#include <storm/service.h>

#include "core/util.h"
#include "scsi/scsi.h"

#define LUN_MAX_TRANSFER (4 * MIB)
#define LUN_MAX_UNMAP (1024 * MIB)
#define LUN_MAX_UNMAP_RANGES 64
#define LUN_SERIAL_MAX 64

struct lun {
    struct storm_disk *disk;
    uint16_t number;
    char serial[LUN_SERIAL_MAX + 1];
    const char *reservations_file; /* Or NULL. */
    struct lun_counters {
        uint64_t reads, writes, flushes, read_bytes, written_bytes, errors;
    } counters;
};

struct scsi_command {
    /* From the transport. */
    struct lun *lun;
    uint8_t cdb[CDB_SIZE];
    bool wrong_lun;
    uint32_t *attention; /* The session's pending sense, cleared once told. */
    uint32_t received;
    void (*done)(struct scsi_command *command);

    /* What was received, and later what is returned. The transport frees it. */
    uint8_t *data;

    /* The result. */
    uint32_t sense;  /* SENSE_NONE is success. */
    uint32_t length; /* What the CDB calls for, in either direction. */
    bool returns_data;

    unsigned open_requests;
};

/* Whether the command needs nothing of the stack, and so ends at once. */
bool lun_answers_alone(const struct scsi_command *command);
/* The memory that the command's blocks will take. */
uint32_t lun_footprint(const struct scsi_command *command);
/* Calls done once, perhaps before returning. */
void lun_execute(struct scsi_command *command);
