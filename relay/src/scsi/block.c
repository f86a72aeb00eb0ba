#include "scsi/block.h"

#include <stdlib.h>
#include <string.h>

#include "scsi/progress.h"

#define CDB_PROTECT 0xe0
#define SAME_UNMAP 0x08
#define SAME_NO_DATA 0x01
#define STOP_NO_FLUSH 0x04
#define STOP_START 0x01

struct extent cdb_extent(const uint8_t *cdb)
{
    switch (cdb_length(cdb[0])) {
    case 6:
        return (struct extent){get24(cdb + 1) & 0x1fffff,
                               cdb[4] ? cdb[4] : 256};
    case 10:
        return (struct extent){get32(cdb + 2), get16(cdb + 7)};
    case 12:
        return (struct extent){get32(cdb + 2), get32(cdb + 6)};
    default:
        return (struct extent){get64(cdb + 2), get32(cdb + 10)};
    }
}

struct extent block_extent(const struct scsi_command *command)
{
    uint8_t opcode = command->cdb[0];
    struct extent extent = cdb_extent(command->cdb);

    if (extent.count == 0 &&
        (opcode == SCSI_WRITE_SAME_10 || opcode == SCSI_WRITE_SAME_16)) {
        uint64_t blocks = lun_block_count(command->lun);

        /* To the end, and so out of range if it starts there. */
        extent.count = extent.first < blocks ? blocks - extent.first : 1;
    }
    return extent;
}

uint64_t block_length(const struct scsi_command *command)
{
    return command->extent.count * lun_block_size(command->lun);
}

static uint8_t cdb_flags(const uint8_t *cdb)
{
    return cdb_length(cdb[0]) > 6 ? cdb[1] : 0;
}

static bool fits(const struct lun *lun, struct extent extent)
{
    uint64_t blocks = lun_block_count(lun);

    return extent.first <= blocks && extent.count <= blocks - extent.first;
}

uint32_t block_check(const struct scsi_command *command)
{
    if (cdb_flags(command->cdb) & CDB_PROTECT)
        return SENSE_INVALID_FIELD;
    if (!fits(command->lun, command->extent))
        return SENSE_OUT_OF_RANGE;
    if (block_length(command) > LUN_MAX_TRANSFER)
        return SENSE_INVALID_FIELD;
    return SENSE_NONE;
}

/* An initiator that sends fewer blocks than the CDB names has those written,
 * and learns of the rest from the residual (RFC 7143, 11.4.5). */
uint32_t block_check_data(struct scsi_command *command)
{
    uint32_t sense = block_check(command);

    if (sense)
        return sense;
    command->length = block_length(command);
    if (command->received < command->length) {
        if (command->received % lun_block_size(command->lun))
            return SENSE_WRONG_TRANSFER_LENGTH;
        command->extent.count =
            command->received / lun_block_size(command->lun);
    }
    return SENSE_NONE;
}

uint32_t block_write_flags(const struct scsi_command *command)
{
    return cdb_flags(command->cdb) & CDB_FUA ? STORM_FUA : 0;
}

static uint32_t read_blocks(struct scsi_command *command)
{
    return progress_request(command, STORM_READ, 0, command->data, NULL);
}

uint32_t block_read(struct scsi_command *command)
{
    uint32_t sense = block_check(command);

    if (sense)
        return sense;
    command->length = block_length(command);
    command->returns_data = true;
    free(command->data);
    command->data = storm_allocate(command->length);
    /* With FUA, what is returned must be durable. */
    if (cdb_flags(command->cdb) & CDB_FUA)
        return progress_request(command, STORM_FLUSH, 0, NULL, read_blocks);
    return read_blocks(command);
}

uint32_t block_write(struct scsi_command *command)
{
    uint32_t sense = block_check_data(command);

    if (sense)
        return sense;
    return progress_request(command, STORM_WRITE, block_write_flags(command),
                            command->data, NULL);
}

/* The blocks are always written, even when unmapping is allowed: below a
 * cipher, an unmapped block does not read as zeroes. */
uint32_t block_write_same(struct scsi_command *command)
{
    size_t block_size = lun_block_size(command->lun);
    uint8_t flags = command->cdb[1];
    uint8_t allowed =
        (lun_has_flag(command->lun, STORM_CAN_DISCARD) ? SAME_UNMAP : 0) |
        (command->cdb[0] == SCSI_WRITE_SAME_16 ? SAME_NO_DATA : 0);
    uint32_t sense =
        flags & ~allowed ? SENSE_INVALID_FIELD : block_check(command);

    if (sense)
        return sense;
    command->length = flags & SAME_NO_DATA ? 0 : block_size;
    if (command->received != command->length)
        return SENSE_WRONG_TRANSFER_LENGTH;
    if (flags & SAME_NO_DATA || is_zero(command->data, block_size))
        return progress_request(command, STORM_ZERO, 0, NULL, NULL);

    command->data = must(realloc(command->data, block_length(command)));
    for (size_t i = 1; i < command->extent.count; i++)
        memcpy(command->data + i * block_size, command->data, block_size);
    return progress_request(command, STORM_WRITE, 0, command->data, NULL);
}

/* ---- UNMAP ---- */

static size_t unmap_count(const struct scsi_command *command)
{
    return MIN(get16(command->data + 2), command->length - UNMAP_HEADER_SIZE) /
           UNMAP_RANGE_SIZE;
}

static struct extent unmap_extent(const struct scsi_command *command, size_t i)
{
    const uint8_t *entry =
        command->data + UNMAP_HEADER_SIZE + i * UNMAP_RANGE_SIZE;

    return (struct extent){get64(entry), get32(entry + 8)};
}

static uint32_t unmap_next(struct scsi_command *command)
{
    if (command->ranges_done == unmap_count(command))
        return SENSE_NONE;
    command->extent = unmap_extent(command, command->ranges_done++);
    return progress_request(command, STORM_DISCARD, 0, NULL, unmap_next);
}

uint32_t block_unmap(struct scsi_command *command)
{
    uint64_t blocks = 0;

    if (command->cdb[1])
        return SENSE_INVALID_FIELD;
    command->length = get16(command->cdb + 7);
    if (command->length == 0)
        return SENSE_NONE;
    if (command->length < UNMAP_HEADER_SIZE ||
        command->received < command->length)
        return SENSE_PARAMETER_LIST_LENGTH;

    for (size_t i = 0; i < unmap_count(command); i++) {
        if (!fits(command->lun, unmap_extent(command, i)))
            return SENSE_OUT_OF_RANGE;
        blocks += unmap_extent(command, i).count;
    }
    if (unmap_count(command) > LUN_MAX_UNMAP_RANGES ||
        blocks > LUN_MAX_UNMAP / lun_block_size(command->lun))
        return SENSE_INVALID_PARAMETER;
    return unmap_next(command);
}

/* ---- The cache, which is below the relay if there is one ---- */

uint32_t block_flush(struct scsi_command *command)
{
    if (!fits(command->lun, block_extent(command)))
        return SENSE_OUT_OF_RANGE;
    return progress_request(command, STORM_FLUSH, 0, NULL, NULL);
}

/* GOOD, rather than CONDITION MET, says that the blocks were not cached. */
uint32_t block_prefetch(struct scsi_command *command)
{
    return fits(command->lun, block_extent(command)) ? SENSE_NONE
                                                     : SENSE_OUT_OF_RANGE;
}

/* The disk never stops, but a host that stops it counts on a flush. */
uint32_t block_start_stop(struct scsi_command *command)
{
    if (command->cdb[4] & (STOP_START | STOP_NO_FLUSH))
        return SENSE_NONE;
    return progress_request(command, STORM_FLUSH, 0, NULL, NULL);
}
