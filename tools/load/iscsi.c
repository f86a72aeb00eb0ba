/* SPDX-License-Identifier: Apache-2.0 */
/* iSCSI through libiscsi, which shares no code with the relay. */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>

#include <iscsi/iscsi.h>
#include <iscsi/scsi-lowlevel.h>

#include "transport.h"
#include "util.h"

#define LOGIN_SECONDS 10
/* Like Linux: ping after this much silence, and give up after as much again. */
#define SILENCE (5 * SECOND)

static struct iscsi_context *session;
static int lun;
static uint32_t block_size;
static uint64_t last_heard;
static bool pinged, broken;

static bool read_geometry(struct geometry *geometry)
{
    struct scsi_task *task = iscsi_readcapacity16_sync(session, lun);
    struct scsi_readcapacity16 *capacity = NULL;

    if (!task)
        return false;
    if (task->status == SCSI_STATUS_GOOD)
        capacity = scsi_datain_unmarshall(task);
    block_size = capacity ? capacity->block_length : 0;
    if (block_size) {
        geometry->block_size = block_size;
        geometry->size = (capacity->returned_lba + 1) * block_size;
    }
    scsi_free_scsi_task(task);
    return block_size != 0;
}

static bool session_open(const struct endpoint *endpoint,
                         struct geometry *geometry)
{
    session = iscsi_create_context(endpoint->initiator_name);
    if (!session)
        errx(EXIT_USAGE, "the initiator name is not usable");

    struct iscsi_url *url = iscsi_parse_full_url(session, endpoint->url);
    if (!url)
        errx(EXIT_USAGE, "the URL is not iscsi://HOST[:PORT]/IQN/LUN");

    lun = url->lun;
    broken = true;
    iscsi_set_session_type(session, ISCSI_SESSION_NORMAL);
    iscsi_set_header_digest(session, endpoint->header_digest
                                         ? ISCSI_HEADER_DIGEST_CRC32C
                                         : ISCSI_HEADER_DIGEST_NONE);
    /* libiscsi's own recovery would hide which writes are in doubt. */
    iscsi_set_noautoreconnect(session, 1);
    iscsi_set_tcp_syncnt(session, 1);
    iscsi_set_timeout(session, LOGIN_SECONDS);
    int failed = iscsi_full_connect_sync(session, url->portal, lun);
    iscsi_destroy_url(url);
    if (failed || !read_geometry(geometry))
        return false;

    iscsi_set_timeout(session, 0);
    last_heard = now();
    pinged = broken = false;
    return true;
}

static enum outcome outcome_of(int status, const struct scsi_task *task)
{
    switch (status) {
    case SCSI_STATUS_GOOD:
        /* tgt calls the list of an UNMAP a residual. */
        if (task->residual_status == SCSI_RESIDUAL_NO_RESIDUAL ||
            task->cdb[0] == SCSI_OPCODE_UNMAP)
            return OUTCOME_DONE;
        warnx("the target reported a residual of %zu bytes", task->residual);
        return OUTCOME_FAILED;
    case SCSI_STATUS_CANCELLED:
    case SCSI_STATUS_ERROR:
        broken = true;
        return OUTCOME_UNKNOWN;
    case SCSI_STATUS_BUSY:
    case SCSI_STATUS_TASK_SET_FULL:
        return OUTCOME_UNKNOWN;
    case SCSI_STATUS_CHECK_CONDITION:
        if (task->sense.key == SCSI_SENSE_UNIT_ATTENTION)
            return OUTCOME_UNKNOWN;
        warnx("%s", iscsi_get_error(session));
        return OUTCOME_FAILED;
    default:
        warnx("SCSI status %#x", status);
        return OUTCOME_FAILED;
    }
}

static void on_response(struct iscsi_context *context, int status, void *task,
                        void *opaque)
{
    struct command *command = opaque;

    (void)context;
    command->finished(command, outcome_of(status, task));
    if (task)
        scsi_free_scsi_task(task);
}

static bool session_submit(struct command *command)
{
    uint64_t block = command->offset / block_size;
    struct scsi_task *task;

    if (command->operation == OP_READ) {
        task =
            iscsi_read16_task(session, lun, block, command->length, block_size,
                              0, 0, 0, 0, 0, on_response, command);
        if (task && scsi_task_add_data_in_buffer(task, command->length,
                                                 command->data) != 0)
            errx(EXIT_FAULT, "out of memory");
    } else if (command->operation == OP_WRITE) {
        task = iscsi_write16_task(session, lun, block, command->data,
                                  command->length, block_size, 0, 0,
                                  command->fua, 0, 0, on_response, command);
    } else if (command->operation == OP_DISCARD) {
        struct unmap_list range = {block, command->length / block_size};

        task = iscsi_unmap_task(session, lun, 0, 0, &range, 1, on_response,
                                command);
    } else if (command->operation == OP_ZERO) {
        task = iscsi_writesame16_task(session, lun, block,
                                      memset(command->data, 0, block_size),
                                      block_size, command->length / block_size,
                                      0, 0, 0, 0, on_response, command);
    } else {
        task = iscsi_synchronizecache10_task(session, lun, 0, 0, 0, 0,
                                             on_response, command);
    }
    return task != NULL;
}

/*
 * libiscsi sends each header and each payload by itself. Corked, they share
 * segments, so that the path under test sets the pace and not the generator.
 */
static bool send_queued(void)
{
    int fd = iscsi_get_fd(session), on = 1, off = 0;

    if (!(iscsi_which_events(session) & POLLOUT))
        return true;
    setsockopt(fd, IPPROTO_TCP, TCP_CORK, &on, sizeof(on));
    int result = iscsi_service(session, POLLOUT);
    setsockopt(fd, IPPROTO_TCP, TCP_CORK, &off, sizeof(off));
    return result == 0 && !broken;
}

static bool tolerate_silence(void)
{
    uint64_t silence = now() - last_heard;

    if (silence > SILENCE && !pinged) {
        pinged = true;
        return iscsi_nop_out_async(session, NULL, NULL, 0, NULL) == 0;
    }
    return silence < 2 * SILENCE;
}

static bool exchange(int timeout_ms)
{
    if (!send_queued())
        return false;

    struct pollfd socket = {
        .fd = iscsi_get_fd(session),
        .events = iscsi_which_events(session),
    };
    if (poll(&socket, 1, timeout_ms) <= 0)
        return tolerate_silence();
    last_heard = now();
    pinged = false;
    return iscsi_service(session, socket.revents & ~POLLOUT) == 0;
}

static bool session_poll(int timeout_ms)
{
    if (!exchange(timeout_ms))
        broken = true;
    return !broken;
}

static void session_close(void)
{
    if (!broken && iscsi_queue_length(session) == 0) {
        iscsi_set_timeout(session, LOGIN_SECONDS);
        iscsi_logout_sync(session);
    } else {
        /* Or the kernel would go on sending its writes, which could land after
         * newer ones: the next session has another ISID. */
        setsockopt(iscsi_get_fd(session), SOL_SOCKET, SO_LINGER,
                   &(struct linger){.l_onoff = 1}, sizeof(struct linger));
    }
    iscsi_destroy_context(session);
    session = NULL;
}

static const char *session_error(void)
{
    const char *error = iscsi_get_error(session);

    return *error ? error : "the target is gone or silent";
}

const struct transport iscsi_transport = {
    .open = session_open,
    .submit = session_submit,
    .poll = session_poll,
    .close = session_close,
    .error = session_error,
};
