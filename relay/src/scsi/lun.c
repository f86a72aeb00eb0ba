#include "scsi/lun.h"

#include "scsi/block.h"
#include "scsi/describe.h"

enum trait {
    /* Works on any LUN number, and while a unit attention is pending. */
    ALWAYS = 1 << 0,
    CHANGES_DATA = 1 << 1,
    MOVES_BLOCKS = 1 << 2,
    FLUSHES = 1 << 3,
};

static uint32_t succeed(struct scsi_command *command)
{
    return SENSE_NONE;
}

/* A handler returns its sense. If it started requests, they finish the job. */
static const struct operation {
    uint32_t (*handle)(struct scsi_command *command);
    unsigned traits;
} operations[256] = {
    [SCSI_INQUIRY] = {describe_inquiry, ALWAYS},
    [SCSI_REPORT_LUNS] = {describe_luns, ALWAYS},
    [SCSI_REQUEST_SENSE] = {describe_sense, ALWAYS},
    [SCSI_MODE_SENSE_6] = {describe_modes, 0},
    [SCSI_MODE_SENSE_10] = {describe_modes, 0},
    [SCSI_READ_CAPACITY_10] = {describe_capacity_10, 0},
    [SCSI_SERVICE_ACTION_IN] = {describe_service_action, 0},
    [SCSI_TEST_UNIT_READY] = {succeed, 0},
    [SCSI_START_STOP_UNIT] = {succeed, 0},
    [SCSI_PREVENT_ALLOW_REMOVAL] = {succeed, 0},
    [SCSI_READ_6] = {block_read, MOVES_BLOCKS},
    [SCSI_READ_10] = {block_read, MOVES_BLOCKS},
    [SCSI_READ_12] = {block_read, MOVES_BLOCKS},
    [SCSI_READ_16] = {block_read, MOVES_BLOCKS},
    [SCSI_WRITE_6] = {block_write, MOVES_BLOCKS | CHANGES_DATA},
    [SCSI_WRITE_10] = {block_write, MOVES_BLOCKS | CHANGES_DATA},
    [SCSI_WRITE_12] = {block_write, MOVES_BLOCKS | CHANGES_DATA},
    [SCSI_WRITE_16] = {block_write, MOVES_BLOCKS | CHANGES_DATA},
    [SCSI_WRITE_SAME_10] = {block_write_same, MOVES_BLOCKS | CHANGES_DATA},
    [SCSI_WRITE_SAME_16] = {block_write_same, MOVES_BLOCKS | CHANGES_DATA},
    [SCSI_UNMAP] = {block_unmap, CHANGES_DATA},
    [SCSI_SYNCHRONIZE_CACHE_10] = {block_flush, FLUSHES},
    [SCSI_SYNCHRONIZE_CACHE_16] = {block_flush, FLUSHES},
};

bool lun_answers_alone(const struct scsi_command *command)
{
    return !(operations[command->cdb[0]].traits &
             (CHANGES_DATA | MOVES_BLOCKS | FLUSHES));
}

uint32_t lun_footprint(const struct scsi_command *command)
{
    if (!(operations[command->cdb[0]].traits & MOVES_BLOCKS))
        return 0;
    return MIN(block_length(command), LUN_MAX_TRANSFER);
}

static uint32_t start(struct scsi_command *command)
{
    const struct operation *operation = &operations[command->cdb[0]];
    uint32_t attention = *command->attention;

    if (operation->traits & ALWAYS)
        return operation->handle(command);
    if (command->wrong_lun)
        return SENSE_NO_SUCH_LUN;
    if (attention) {
        *command->attention = SENSE_NONE;
        return attention;
    }
    if (!operation->handle)
        return SENSE_INVALID_OPCODE;
    if (operation->traits & CHANGES_DATA &&
        storm_disk_geometry(command->lun->disk)->flags & STORM_READ_ONLY)
        return SENSE_WRITE_PROTECTED;
    return operation->handle(command);
}

void lun_execute(struct scsi_command *command)
{
    command->sense = start(command);
    if (command->open_requests == 0)
        command->done(command);
}
