#include "scsi/block.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "core/event.h"

#define CDB_PROTECT 0xe0
#define CDB_UNMAP 0x08

struct range {
    uint64_t first;
    uint32_t count;
};

static const struct storm_geometry *geometry(const struct scsi_command *command)
{
    return storm_disk_geometry(command->lun->disk);
}

/* The opcode's top three bits give the CDB's layout. */
static struct range cdb_range(const uint8_t *cdb)
{
    switch (cdb[0] >> 5) {
    case 0:
        return (struct range){get24(cdb + 1) & 0x1fffff, cdb[4] ? cdb[4] : 256};
    case 4:
        return (struct range){get64(cdb + 2), get32(cdb + 10)};
    case 5:
        return (struct range){get32(cdb + 2), get32(cdb + 6)};
    default:
        return (struct range){get32(cdb + 2), get16(cdb + 7)};
    }
}

static uint8_t cdb_flags(const uint8_t *cdb)
{
    return cdb[0] >> 5 ? cdb[1] : 0;
}

uint64_t block_length(const struct scsi_command *command)
{
    return (uint64_t)cdb_range(command->cdb).count *
           geometry(command)->block_size;
}

static bool fits(const struct scsi_command *command, struct range range)
{
    uint64_t blocks = geometry(command)->size / geometry(command)->block_size;

    return range.first <= blocks && range.count <= blocks - range.first;
}

static uint32_t sense_for(const struct storm_io *io, int err)
{
    switch (-err) {
    case ENOSPC:
        return SENSE_OUT_OF_SPACE;
    case EROFS:
        return SENSE_WRITE_PROTECTED;
    case EAGAIN:
    case ETIMEDOUT:
        return SENSE_COMMUNICATION_FAILURE; /* Initiators retry this one. */
    default:
        return io->op == STORM_READ ? SENSE_READ_ERROR : SENSE_WRITE_ERROR;
    }
}

static void record(struct lun_counters *counters, const struct storm_io *io,
                   int err)
{
    static const char *const names[] = {"read", "write", "flush", "zero",
                                        "discard"};
    static struct throttle throttle;

    if (err < 0) {
        counters->errors++;
        throttled_event(&throttle, STORM_ERROR, "io-error",
                        STORM_FIELDS(STORM_TEXT("operation", names[io->op]),
                                     STORM_NUMBER("offset", io->offset),
                                     STORM_NUMBER("length", io->length),
                                     STORM_TEXT("reason", strerror(-err))));
    } else if (io->op == STORM_READ) {
        counters->reads++;
        counters->read_bytes += io->length;
    } else if (io->op == STORM_FLUSH) {
        counters->flushes++;
    } else if (io->op != STORM_DISCARD) {
        counters->writes++;
        counters->written_bytes += io->length;
    }
}

static void request_done(void *context, struct storm_io *io, int err)
{
    struct scsi_command *command = context;

    record(&command->lun->counters, io, err);
    if (err < 0)
        command->sense = sense_for(io, err);
    storm_io_free(io);
    if (--command->open_requests == 0)
        command->done(command);
}

static uint32_t request(struct scsi_command *command, enum storm_op op,
                        struct range range, uint32_t flags)
{
    uint64_t block_size = geometry(command)->block_size;
    struct storm_io *io = storm_io_new(
        op, range.first * block_size, range.count * block_size,
        op == STORM_READ || op == STORM_WRITE ? command->data : NULL);

    io->flags = flags;
    command->open_requests++;
    storm_io_submit(command->lun->disk, io, request_done, command);
    return SENSE_NONE;
}

static uint32_t check_transfer(const struct scsi_command *command)
{
    if (cdb_flags(command->cdb) & CDB_PROTECT)
        return SENSE_INVALID_FIELD;
    if (!fits(command, cdb_range(command->cdb)))
        return SENSE_OUT_OF_RANGE;
    if (block_length(command) > LUN_MAX_TRANSFER)
        return SENSE_INVALID_FIELD;
    return SENSE_NONE;
}

uint32_t block_read(struct scsi_command *command)
{
    uint32_t sense = check_transfer(command);

    if (sense)
        return sense;
    command->length = block_length(command);
    command->returns_data = true;
    free(command->data);
    command->data = storm_allocate(command->length);
    return request(command, STORM_READ, cdb_range(command->cdb), 0);
}

uint32_t block_write(struct scsi_command *command)
{
    uint32_t sense = check_transfer(command);

    if (sense)
        return sense;
    command->length = block_length(command);
    if (command->received < command->length)
        return SENSE_WRONG_TRANSFER_LENGTH;
    return request(command, STORM_WRITE, cdb_range(command->cdb),
                   cdb_flags(command->cdb) & CDB_FUA ? STORM_FUA : 0);
}

/* The blocks are always written, even when unmapping is allowed: below a
 * cipher, an unmapped block does not read as zeroes. */
uint32_t block_write_same(struct scsi_command *command)
{
    struct range range = cdb_range(command->cdb);
    size_t block_size = geometry(command)->block_size;
    uint32_t sense = check_transfer(command);

    if (sense)
        return sense;
    if (range.count == 0 || cdb_flags(command->cdb) & ~CDB_UNMAP)
        return SENSE_INVALID_FIELD;
    command->length = block_size;
    if (command->received != block_size)
        return SENSE_WRONG_TRANSFER_LENGTH;
    if (is_zero(command->data, block_size))
        return request(command, STORM_ZERO, range, 0);

    command->data = must(realloc(command->data, block_length(command)));
    for (size_t i = 1; i < range.count; i++)
        memcpy(command->data + i * block_size, command->data, block_size);
    return request(command, STORM_WRITE, range, 0);
}

static struct range unmap_range(const struct scsi_command *command, size_t i)
{
    const uint8_t *entry =
        command->data + UNMAP_HEADER_SIZE + i * UNMAP_RANGE_SIZE;

    return (struct range){get64(entry), get32(entry + 8)};
}

uint32_t block_unmap(struct scsi_command *command)
{
    uint64_t blocks = 0;

    if (!(geometry(command)->flags & STORM_CAN_DISCARD))
        return SENSE_INVALID_OPCODE;
    if (cdb_flags(command->cdb))
        return SENSE_INVALID_FIELD;
    command->length = get16(command->cdb + 7);
    if (command->length == 0)
        return SENSE_NONE;
    if (command->length < UNMAP_HEADER_SIZE ||
        command->received < command->length)
        return SENSE_PARAMETER_LIST_LENGTH;

    size_t count =
        MIN(get16(command->data + 2), command->length - UNMAP_HEADER_SIZE) /
        UNMAP_RANGE_SIZE;
    for (size_t i = 0; i < count; i++) {
        if (!fits(command, unmap_range(command, i)))
            return SENSE_OUT_OF_RANGE;
        blocks += unmap_range(command, i).count;
    }
    if (count > LUN_MAX_UNMAP_RANGES ||
        blocks > LUN_MAX_UNMAP / geometry(command)->block_size)
        return SENSE_INVALID_PARAMETER;
    for (size_t i = 0; i < count; i++)
        request(command, STORM_DISCARD, unmap_range(command, i), 0);
    return SENSE_NONE;
}

uint32_t block_flush(struct scsi_command *command)
{
    if (!fits(command, cdb_range(command->cdb)))
        return SENSE_OUT_OF_RANGE;
    return request(command, STORM_FLUSH, (struct range){0, 0}, 0);
}
