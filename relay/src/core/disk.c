/* A disk's geometry, and the blocking calls that workers make on it. */
#include "core/disk.h"

#include <semaphore.h>
#include <string.h>

#include "core/loop.h"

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
    struct storm_io *io;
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

    storm_io_submit(call->disk, call->io, call_finished, call);
}

static int run(struct storm_disk *disk, struct storm_io *io, const char *verb,
               struct storm_error *error)
{
    struct blocking_call call = {
        .start.run = start_call, .disk = disk, .io = io};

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

int storm_disk_read(struct storm_disk *disk, uint64_t offset, void *data,
                    size_t length, struct storm_error *error)
{
    return run(disk, storm_io_new(STORM_READ, offset, length, data), "read",
               error);
}

int storm_disk_write(struct storm_disk *disk, uint64_t offset, const void *data,
                     size_t length, struct storm_error *error)
{
    return run(disk, storm_io_new(STORM_WRITE, offset, length, (void *)data),
               "write to", error);
}

int storm_disk_zero(struct storm_disk *disk, uint64_t offset, uint64_t length,
                    struct storm_error *error)
{
    return run(disk, storm_io_new(STORM_ZERO, offset, length, NULL), "write to",
               error);
}

int storm_disk_flush(struct storm_disk *disk, struct storm_error *error)
{
    return run(disk, storm_io_new(STORM_FLUSH, 0, 0, NULL), "flush", error);
}
