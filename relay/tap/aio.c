#include "aio.h"

#include <linux/aio_abi.h>

#include "state.h"
#include "util.h"

/* In one call. The kernel's default limit, for all queues together. */
#define MAX_REQUESTS 65536

static struct ticket ticket_of(const struct call *call, uint64_t block)
{
    return (struct ticket){hash_pair(kernel_space(), call->argument[0]), block};
}

static void submit(struct tap *tap, const struct call *call,
                   struct ticket ticket, const struct iocb *block)
{
    uint16_t op = block->aio_lio_opcode;
    bool is_write = op == IOCB_CMD_PWRITE || op == IOCB_CMD_PWRITEV;
    bool is_vector = op == IOCB_CMD_PREADV || op == IOCB_CMD_PWRITEV;
    struct request request = {
        .is_write = is_write,
        .file = vfs_descriptor(&tap->kernel, call->task, block->aio_fildes),
        .offset = block->aio_offset,
        .flags = block->aio_rw_flags,
        .io_class = NO_CLASS,
        .buffer = {is_vector ? BUFFER_VECTOR : BUFFER_PLAIN, block->aio_buf,
                   .length = block->aio_nbytes},
    };

    /* A program may collect results from shared memory, with no call. */
    transfers_finish(tap, ticket, RESULT_UNKNOWN);
    if (op == IOCB_CMD_FSYNC || op == IOCB_CMD_FDSYNC)
        followed_sync_file(tap, request.file);
    else if (is_write || is_vector || op == IOCB_CMD_PREAD)
        transfers_start(tap, call->task, ticket, &request);
}

bool aio_enter_submit(struct tap *tap, const struct call *call)
{
    for (uint64_t i = 0; i < MIN(call->argument[1], MAX_REQUESTS); i++) {
        uint64_t address;
        struct iocb block;

        if (!user_read(call->argument[2] + i * sizeof address, &address,
                       sizeof address) ||
            !user_read(address, &block, sizeof block))
            break;
        submit(tap, call, ticket_of(call, address), &block);
    }
    return false;
}

void aio_leave_getevents(struct tap *tap, const struct call *call)
{
    for (int64_t i = 0; i < MIN(call->result, MAX_REQUESTS); i++) {
        struct io_event event;

        if (!user_read(call->argument[3] + i * sizeof event, &event,
                       sizeof event))
            break;
        transfers_finish(tap, ticket_of(call, event.obj), event.res);
    }
}
