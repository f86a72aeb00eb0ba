#include "scsi/progress.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "core/event.h"
#include "scsi/group.h"

void progress_leave(struct scsi_command *command)
{
    struct lun *lun = command->lun;

    TAILQ_REMOVE(&lun->task_set, command, link);
    lun->exclusive_count -= command->is_exclusive;
    lun->blocked_count -= command->is_blocked;
    if (lun->blocked_count)
        task_defer(&lun->unblocking);
}

void progress_settle(struct scsi_command *command, uint32_t outcome)
{
    if (command->is_busy)
        return;
    command->outcome = outcome;
    free(command->stored);
    progress_leave(command);
    command->done(command);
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
                   int err, uint64_t took_us)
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
        counters->read_us += took_us;
    } else if (io->op == STORM_FLUSH) {
        counters->flushes++;
    } else if (io->op != STORM_DISCARD) {
        counters->writes++;
        counters->written_bytes += io->length;
        counters->write_us += took_us;
    }
}

static void request_done(void *context, struct storm_io *io, int err)
{
    struct scsi_command *command = context;
    uint32_t outcome = err < 0 ? sense_for(io, err) : SENSE_NONE;

    if (command->nexus || err != -ECANCELED)
        record(&command->lun->counters, io, err,
               loop_now_us() - command->submitted_us);
    storm_io_free(io);
    command->io = NULL;
    command->is_busy = false;
    if (!outcome && command->next && command->nexus)
        outcome = command->next(command);
    progress_settle(command, outcome);
}

uint32_t progress_request(struct scsi_command *command, enum storm_op op,
                          uint32_t flags, void *data, scsi_step_fn *next)
{
    uint64_t size = op == STORM_FLUSH ? 0 : lun_block_size(command->lun);

    command->io = storm_io_new(op, command->extent.first * size,
                               command->extent.count * size, data);
    command->io->flags = flags;
    if (op == STORM_READ || op == STORM_WRITE)
        group_get(command->cdb, command->io);
    command->next = next;
    command->is_busy = true;
    command->submitted_us = loop_now_us();
    storm_io_submit(command->lun->disk, command->io, request_done, command);
    return SENSE_NONE;
}
