#include "initiator/transfer.h"

#include <errno.h>

#include "scsi/group.h"

static void prepare_data(struct transfer *transfer, uint64_t first,
                         uint32_t count, bool fua)
{
    struct scsi_task *task = &transfer->task;

    task->writes = transfer->io->op == STORM_WRITE;
    task->data = (uint8_t *)transfer->io->data + transfer->finished;
    task->length = transfer->piece;
    task->cdb[1] = task->writes && fua ? CDB_FUA : 0;
    /* Small targets may lack the long commands. */
    if (first + count <= UINT32_MAX && count <= UINT16_MAX) {
        task->cdb[0] = task->writes ? SCSI_WRITE_10 : SCSI_READ_10;
        put32(task->cdb + 2, first);
        put16(task->cdb + 7, count);
    } else {
        task->cdb[0] = task->writes ? SCSI_WRITE_16 : SCSI_READ_16;
        put64(task->cdb + 2, first);
        put32(task->cdb + 10, count);
    }
}

static void prepare_unmap(struct transfer *transfer, uint64_t first,
                          uint32_t count)
{
    struct scsi_task *task = &transfer->task;
    uint8_t *list = transfer->unmap_list;

    task->writes = true;
    task->data = list;
    task->length = sizeof transfer->unmap_list;
    task->cdb[0] = SCSI_UNMAP;
    put16(task->cdb + 7, task->length);
    put16(list, task->length - 2);
    put16(list + 2, UNMAP_RANGE_SIZE);
    put64(list + UNMAP_HEADER_SIZE, first);
    put32(list + UNMAP_HEADER_SIZE + 8, count);
}

void transfer_prepare(struct transfer *transfer, const struct lun_facts *facts)
{
    const struct storm_io *io = transfer->io;
    uint32_t block_size = facts->geometry.block_size;
    uint64_t first = (io->offset + transfer->finished) / block_size;
    uint64_t rest = io->length - transfer->finished;

    transfer->task = (struct scsi_task){.done = transfer->task.done};
    if (io->op == STORM_FLUSH || transfer->flushing) {
        transfer->task.cdb[0] = SCSI_SYNCHRONIZE_CACHE_10;
    } else if (io->op == STORM_DISCARD) {
        /* A target that came back without UNMAP refuses it in one piece. */
        transfer->piece =
            facts->max_discard ? MIN(rest, facts->max_discard) : rest;
        prepare_unmap(transfer, first, transfer->piece / block_size);
    } else {
        bool fua = io->flags & STORM_FUA;

        transfer->piece = MIN(rest, facts->max_transfer);
        transfer->owes_flush |= fua && !facts->supports_fua;
        prepare_data(transfer, first, transfer->piece / block_size,
                     fua && facts->supports_fua);
        if (facts->is_relay)
            group_put(transfer->task.cdb, io);
    }
}

static int judge_success(struct transfer *transfer)
{
    const struct storm_io *io = transfer->io;

    if (io->op == STORM_FLUSH || transfer->flushing)
        return TRANSFER_DONE;
    if (io->op != STORM_DISCARD &&
        transfer->task.transferred != transfer->task.length)
        return -EIO;
    transfer->finished += transfer->piece;
    if (transfer->finished < io->length)
        return TRANSFER_CONTINUE;
    transfer->flushing = transfer->owes_flush && io->op == STORM_WRITE;
    return transfer->flushing ? TRANSFER_CONTINUE : TRANSFER_DONE;
}

static int judge_sense(struct transfer *transfer)
{
    uint32_t sense = transfer->task.sense;

    if (sense == SENSE_NO_SUCH_LUN)
        return TRANSFER_RETRY;
    switch (sense_key(sense)) {
    case KEY_RECOVERED_ERROR:
        return judge_success(transfer);
    case KEY_NOT_READY:
    case KEY_UNIT_ATTENTION:
    case KEY_ABORTED_COMMAND:
        return TRANSFER_RETRY;
    default:
        return sense == SENSE_OUT_OF_SPACE      ? -ENOSPC
               : sense == SENSE_WRITE_PROTECTED ? -EROFS
                                                : -EIO;
    }
}

int transfer_judge(struct transfer *transfer)
{
    switch (transfer->task.status) {
    case SCSI_GOOD:
        return judge_success(transfer);
    case SCSI_CHECK_CONDITION:
        return judge_sense(transfer);
    case SCSI_BUSY:
    case SCSI_TASK_SET_FULL:
    case SCSI_TASK_ABORTED:
    case SCSI_TASK_LOST:
        return TRANSFER_RETRY;
    default:
        return -EIO;
    }
}
