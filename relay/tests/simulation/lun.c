#include "lun.h"

#include <errno.h>
#include <stdio.h>

bool lun_decode(const struct scsi_task *task, struct storm_io *io)
{
    switch (task->cdb[0]) {
    case SCSI_READ_10:
    case SCSI_WRITE_10:
        *io = (struct storm_io){
            .op = task->writes ? STORM_WRITE : STORM_READ,
            .flags = task->cdb[1] & CDB_FUA ? STORM_FUA : 0,
            .offset = (uint64_t)get32(task->cdb + 2) * SECTOR,
            .length = task->length,
            .data = task->data,
        };
        return true;
    case SCSI_UNMAP:
        *io = (struct storm_io){
            .op = STORM_DISCARD,
            .offset = get64(task->data + UNMAP_HEADER_SIZE) * SECTOR,
            .length = get32(task->data + UNMAP_HEADER_SIZE + 8) * SECTOR,
        };
        return true;
    case SCSI_SYNCHRONIZE_CACHE_10:
        *io = (struct storm_io){.op = STORM_FLUSH};
        return true;
    default:
        return false;
    }
}

static void inquire(const struct storage *store, uint8_t page, uint8_t *reply)
{
    if (page == VPD_SERIAL) {
        put16(reply + 2, sprintf((char *)reply + 4, "%u", store->identity));
    } else if (page == VPD_BLOCK_LIMITS) {
        put32(reply + 8, store->max_transfer / SECTOR);
        put32(reply + 20, UINT16_MAX);
    }
}

/* The probe has cleared the reply, and zeroes say "a disk". */
void lun_describe(const struct storage *store, struct scsi_task *task)
{
    uint8_t *reply = task->data;

    switch (task->cdb[0]) {
    case SCSI_TEST_UNIT_READY:
        break;
    case SCSI_INQUIRY:
        inquire(store, task->cdb[2], reply);
        break;
    case SCSI_READ_CAPACITY_10:
        put32(reply, store->size / SECTOR - 1);
        put32(reply + 4, SECTOR);
        break;
    case SCSI_SERVICE_ACTION_IN:
        put64(reply, store->size / SECTOR - 1);
        put32(reply + 8, SECTOR);
        reply[14] = store->can_discard ? CAPACITY_THIN : 0;
        break;
    case SCSI_MODE_SENSE_6:
        reply[2] = store->has_fua ? MODE_SUPPORTS_FUA : 0;
        break;
    default:
        violation("simulation", "command %02x is not simulated", task->cdb[0]);
    }
}

enum sense lun_sense(int err)
{
    return err == 0         ? SENSE_NONE
           : err == -ENOSPC ? SENSE_OUT_OF_SPACE
                            : SENSE_TARGET_FAILURE;
}
