/* SPDX-License-Identifier: Apache-2.0 */
/* A block device, around the page cache, through the kernel's own AIO. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/fs.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "transport.h"
#include "util.h"

enum {
    ALIGNMENT = 4096,
    MAX_IN_FLIGHT = 1024
};

/* O_DIRECT needs an aligned buffer, which a command's own may not be. */
struct request {
    struct command *command;
    void *buffer;
};

static int device = -1;
static aio_context_t context;
static unsigned in_flight;

static bool device_open(const struct endpoint *endpoint,
                        struct geometry *geometry)
{
    device = open(endpoint->url, O_RDWR | O_DIRECT | O_CLOEXEC);
    if (device < 0 || syscall(SYS_io_setup, MAX_IN_FLIGHT, &context) < 0)
        return false;

    off_t size = lseek(device, 0, SEEK_END);
    *geometry = (struct geometry){.size = size, .block_size = 512};
    return size >= 0;
}

static void release(struct request *request)
{
    free(request->buffer);
    free(request);
}

static bool has_data(const struct command *command)
{
    return command->operation == OP_READ || command->operation == OP_WRITE;
}

/* AIO has no zero or discard. So those block, and then end as a flush. */
static bool blank(const struct command *command)
{
    uint64_t range[] = {command->offset, command->length};

    return ioctl(device,
                 command->operation == OP_ZERO ? BLKZEROOUT : BLKDISCARD,
                 range) == 0;
}

static bool device_submit(struct command *command)
{
    if (!has_data(command) && command->operation != OP_FLUSH && !blank(command))
        return false;

    struct request *request = calloc(1, sizeof(*request));

    if (!request ||
        posix_memalign(&request->buffer, ALIGNMENT, command->length) != 0)
        errx(EXIT_FAILURE, "out of memory");
    request->command = command;

    struct iocb block = {.aio_data = (uintptr_t)request,
                         .aio_fildes = device,
                         .aio_lio_opcode = IOCB_CMD_FDSYNC};
    if (has_data(command)) {
        block.aio_lio_opcode = IOCB_CMD_PREAD;
        block.aio_buf = (uintptr_t)request->buffer;
        block.aio_nbytes = command->length;
        block.aio_offset = command->offset;
    }
    if (command->operation == OP_WRITE) {
        block.aio_lio_opcode = IOCB_CMD_PWRITE;
        block.aio_rw_flags = command->fua ? RWF_DSYNC : 0;
        memcpy(request->buffer, command->data, command->length);
    }
    if (syscall(SYS_io_submit, context, 1, &(struct iocb *){&block}) != 1) {
        release(request);
        return false;
    }
    in_flight++;
    return true;
}

static void finish(const struct io_event *event)
{
    struct request *request = (struct request *)(uintptr_t)event->data;
    struct command *command = request->command;
    int64_t expected = has_data(command) ? command->length : 0;
    bool done = event->res == expected;

    if (!done)
        warnx("%s", event->res < 0 ? strerror(-event->res) : "short transfer");
    else if (command->operation == OP_READ)
        memcpy(command->data, request->buffer, command->length);
    release(request);
    in_flight--;
    command->finished(command, done ? OUTCOME_DONE : OUTCOME_FAILED);
}

static bool device_poll(int timeout_ms)
{
    struct io_event events[64];
    struct timespec timeout = {.tv_sec = timeout_ms / 1000,
                               .tv_nsec = timeout_ms % 1000 * 1000000L};
    long count = syscall(SYS_io_getevents, context, 1,
                         sizeof(events) / sizeof(*events), events, &timeout);

    for (long i = 0; i < count; i++)
        finish(&events[i]);
    return count >= 0 || errno == EINTR;
}

static void device_close(void)
{
    /* The kernel cannot cancel what it has sent to a disk. */
    while (in_flight && device_poll(1000))
        continue;
    if (context)
        syscall(SYS_io_destroy, context);
    if (device >= 0)
        close(device);
    context = 0;
    device = -1;
}

static const char *device_error(void)
{
    return strerror(errno);
}

const struct transport device_transport = {
    .open = device_open,
    .submit = device_submit,
    .poll = device_poll,
    .close = device_close,
    .error = device_error,
};
