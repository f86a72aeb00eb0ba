/* SPDX-License-Identifier: Apache-2.0 */
/* NBD through libnbd, for baselines that cannot be an iSCSI target. */
#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>

#include <libnbd.h>

#include "transport.h"
#include "util.h"

static struct nbd_handle *client;
static bool corked;

static bool client_open(const struct endpoint *endpoint,
                        struct geometry *geometry)
{
    client = nbd_create();
    /* Simple replies and no clearing of buffers: the least work per read. */
    if (!client || nbd_set_request_structured_replies(client, false) < 0 ||
        nbd_set_pread_initialize(client, false) < 0 ||
        nbd_connect_uri(client, endpoint->url) < 0)
        return false;

    int64_t size = nbd_get_size(client);
    *geometry = (struct geometry){.size = size, .block_size = 512};
    corked = false;
    return size >= 0;
}

static int on_reply(void *opaque, int *error)
{
    struct command *command = opaque;
    enum outcome outcome = OUTCOME_DONE;

    if (*error == ENOTCONN) {
        outcome = OUTCOME_UNKNOWN;
    } else if (*error) {
        warnx("%s", strerror(*error));
        outcome = OUTCOME_FAILED;
    }
    command->finished(command, outcome);
    return 1; /* Retires the command. */
}

/* Requests that are submitted together share segments, as they do on iSCSI. */
static void cork(bool wanted)
{
    int value = wanted;

    if (corked != wanted)
        setsockopt(nbd_aio_get_fd(client), IPPROTO_TCP, TCP_CORK, &value,
                   sizeof(value));
    corked = wanted;
}

static bool client_submit(struct command *command)
{
    nbd_completion_callback reply = {.callback = on_reply,
                                     .user_data = command};

    cork(true);
    if (command->operation == OP_READ)
        return nbd_aio_pread(client, command->data, command->length,
                             command->offset, reply, 0) >= 0;
    if (command->operation == OP_WRITE)
        return nbd_aio_pwrite(client, command->data, command->length,
                              command->offset, reply,
                              command->fua ? LIBNBD_CMD_FLAG_FUA : 0) >= 0;
    if (command->operation == OP_DISCARD)
        return nbd_aio_trim(client, command->length, command->offset, reply,
                            0) >= 0;
    if (command->operation == OP_ZERO)
        return nbd_aio_zero(client, command->length, command->offset, reply,
                            0) >= 0;
    return nbd_aio_flush(client, reply, 0) >= 0;
}

static bool client_poll(int timeout_ms)
{
    cork(false);
    return nbd_poll(client, timeout_ms) >= 0 || nbd_get_errno() == EINTR;
}

static void client_close(void)
{
    if (client && nbd_aio_is_ready(client) && !nbd_aio_in_flight(client))
        nbd_shutdown(client, 0);
    nbd_close(client);
    client = NULL;
}

static const char *client_error(void)
{
    const char *error = nbd_get_error();

    return error ? error : "the server is gone";
}

const struct transport nbd_transport = {
    .open = client_open,
    .submit = client_submit,
    .poll = client_poll,
    .close = client_close,
    .error = client_error,
};
