/* A disk's geometry, and the blocking calls that workers make on it. */
#include "core/disk.h"

#include <semaphore.h>
#include <string.h>

#include "core/blame.h"
#include "core/loop.h"
#include "core/util.h"

const struct storm_geometry *storm_disk_geometry(const struct storm_disk *disk)
{
    return &disk->geometry;
}

void disk_grow(struct storm_disk *disk, uint64_t size)
{
    size -= size % disk->geometry.block_size;
    if (size <= disk->geometry.size)
        return;
    disk->geometry.size = size;
    if (disk->grew)
        disk->grew(disk->user);
}

struct blocking_call {
    struct task start;
    struct storm_disk *disk;
    struct storm_io io;
    sem_t finished;
    int err;
};

static void call_finished(void *context, struct storm_io *io, int err)
{
    struct blocking_call *call = context;

    storm_io_free(io);
    call->err = err;
    sem_post(&call->finished);
}

static void start_call(struct task *task)
{
    struct blocking_call *call = CONTAINER(task, struct blocking_call, start);
    const struct storm_io *io = &call->io;

    storm_io_submit(call->disk,
                    storm_io_new(io->op, io->offset, io->length, io->data),
                    call_finished, call);
}

static int run(struct storm_disk *disk, enum storm_op op, uint64_t offset,
               uint64_t length, void *data, struct storm_error *error)
{
    const char *verb = op == STORM_READ    ? "read"
                       : op == STORM_FLUSH ? "flush"
                                           : "write to";
    struct blocking_call call = {
        .start.run = start_call,
        .disk = disk,
        .io = {.op = op, .offset = offset, .length = length, .data = data},
    };

    if (on_loop)
        misuse("a blocking call", "it would stall the loop; use storm_work");
    sem_init(&call.finished, 0, 0);
    task_post(&call.start);
    while (sem_wait(&call.finished) < 0)
        continue;
    sem_destroy(&call.finished);
    if (call.err < 0)
        return storm_fail(error, -call.err, "cannot %s the volume: %s", verb,
                          strerror(-call.err));
    return 0;
}

static int transfer(struct storm_disk *disk, enum storm_op op, uint64_t offset,
                    uint64_t length, uint8_t *data, struct storm_error *error)
{
    if (!disk->held_head || offset >= DISK_HEAD_SIZE)
        return run(disk, op, offset, length, data, error);

    uint8_t *head = disk->held_head + offset;
    size_t held = MIN(length, DISK_HEAD_SIZE - offset);

    if (op == STORM_READ)
        memcpy(data, head, held);
    else if (op == STORM_WRITE)
        memcpy(head, data, held);
    else
        memset(head, 0, held);
    if (held == length)
        return 0;
    return run(disk, op, offset + held, length - held,
               data ? data + held : NULL, error);
}

int storm_disk_read(struct storm_disk *disk, uint64_t offset, void *data,
                    size_t length, struct storm_error *error)
{
    return transfer(disk, STORM_READ, offset, length, data, error);
}

int storm_disk_write(struct storm_disk *disk, uint64_t offset, const void *data,
                     size_t length, struct storm_error *error)
{
    return transfer(disk, STORM_WRITE, offset, length, (void *)data, error);
}

int storm_disk_zero(struct storm_disk *disk, uint64_t offset, uint64_t length,
                    struct storm_error *error)
{
    return transfer(disk, STORM_ZERO, offset, length, NULL, error);
}

int storm_disk_flush(struct storm_disk *disk, struct storm_error *error)
{
    return run(disk, STORM_FLUSH, 0, 0, NULL, error);
}
