#include "scsi/compare.h"

#include <string.h>

#include "scsi/block.h"
#include "scsi/progress.h"

enum byte_check {
    CHECK_READABLE = 0,
    CHECK_ALL_DATA = 1,
    CHECK_ONE_BLOCK = 3, /* The data is one block, which each must equal. */
};

static enum byte_check byte_check(const struct scsi_command *command)
{
    return command->cdb[1] >> 1 & 3;
}

static uint32_t read_stored(struct scsi_command *command, scsi_step_fn *next)
{
    command->stored = storm_allocate(block_length(command));
    return progress_request(command, STORM_READ, 0, command->stored, next);
}

/* Compares stored bytes, from an offset on, with the start of the data. */
static uint32_t compare(struct scsi_command *command, size_t offset,
                        size_t length)
{
    const uint8_t *stored = command->stored + offset;

    if (length == 0 || !memcmp(stored, command->data, length))
        return SENSE_NONE;
    while (stored[command->difference] == command->data[command->difference])
        command->difference++;
    return SENSE_MISCOMPARE;
}

/* ---- VERIFY, and WRITE AND VERIFY ---- */

static uint32_t judge(struct scsi_command *command)
{
    size_t length = block_length(command);
    size_t step = byte_check(command) == CHECK_ONE_BLOCK
                      ? lun_block_size(command->lun)
                      : length;

    if (byte_check(command) != CHECK_READABLE)
        for (size_t offset = 0; offset < length; offset += step)
            if (compare(command, offset, step))
                return SENSE_MISCOMPARE;
    return SENSE_NONE;
}

static uint32_t verify(struct scsi_command *command)
{
    return read_stored(command, judge);
}

static uint32_t check_verify(struct scsi_command *command)
{
    switch (byte_check(command)) {
    case CHECK_READABLE:
        return block_check(command);
    case CHECK_ALL_DATA:
        command->length = MIN(block_length(command), UINT32_MAX);
        break;
    case CHECK_ONE_BLOCK:
        command->length =
            command->extent.count ? lun_block_size(command->lun) : 0;
        break;
    default:
        return SENSE_INVALID_FIELD;
    }

    uint32_t sense = block_check(command);
    return !sense && command->received < command->length
               ? SENSE_WRONG_TRANSFER_LENGTH
               : sense;
}

/* What is verified is the medium, so caches are written out first. */
uint32_t compare_verify(struct scsi_command *command)
{
    uint32_t sense = check_verify(command);

    if (sense)
        return sense;
    return progress_request(command, STORM_FLUSH, 0, NULL, verify);
}

uint32_t compare_write_and_verify(struct scsi_command *command)
{
    uint32_t sense = byte_check(command) > CHECK_ALL_DATA
                         ? SENSE_INVALID_FIELD
                         : block_check_data(command);

    if (sense)
        return sense;
    return progress_request(command, STORM_WRITE, STORM_FUA, command->data,
                            verify);
}

/* ---- COMPARE AND WRITE. The data has the old blocks, then the new. ---- */

static uint32_t write_if_equal(struct scsi_command *command)
{
    size_t length = block_length(command);

    if (compare(command, 0, length))
        return SENSE_MISCOMPARE;
    return progress_request(command, STORM_WRITE, block_write_flags(command),
                            command->data + length, NULL);
}

uint32_t compare_and_write(struct scsi_command *command)
{
    uint32_t sense = command->extent.count > COMPARE_MAX_BLOCKS
                         ? SENSE_INVALID_FIELD
                         : block_check(command);

    if (sense)
        return sense;
    command->length = 2 * block_length(command);
    if (command->received != command->length)
        return SENSE_INVALID_FIELD;
    return command->length ? read_stored(command, write_if_equal) : SENSE_NONE;
}

/* ---- ORWRITE ---- */

static uint32_t write_combined(struct scsi_command *command)
{
    for (size_t i = block_length(command); i-- > 0;)
        command->stored[i] |= command->data[i];
    return progress_request(command, STORM_WRITE, block_write_flags(command),
                            command->stored, NULL);
}

uint32_t compare_or_write(struct scsi_command *command)
{
    uint32_t sense = block_check_data(command);

    return sense ? sense : read_stored(command, write_combined);
}
