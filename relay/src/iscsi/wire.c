#include "iscsi/wire.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "core/error.h"

#define STAGING_SIZE (128 * KIB)
#define MAX_SEND_PARTS 512

struct frame {
    TAILQ_ENTRY(frame) link;
    storm_callback_fn *release;
    void *context;
    const void *data;
    uint32_t length;
    uint8_t header[PDU_HEADER_SIZE];
    uint8_t copy[];
};

static uint32_t padding(uint32_t length)
{
    return -length & 3;
}

static void end(struct wire *wire, int code, const char *why)
{
    struct storm_error error;

    storm_fail(&error, code, "%s", why);
    wire->handler->ended(wire, &error);
}

/* ---- Sending ---- */

static size_t frame_size(const struct frame *frame)
{
    return PDU_HEADER_SIZE + frame->length + padding(frame->length);
}

static struct frame *queue_frame(struct wire *wire, uint8_t opcode,
                                 uint8_t flags, uint32_t length, size_t room)
{
    struct frame *frame = storm_allocate(sizeof *frame + room);

    *frame = (struct frame){.length = length, .header = {opcode, flags}};
    put24(frame->header + PDU_DATA_LENGTH, length);
    TAILQ_INSERT_TAIL(&wire->frames, frame, link);
    wire->backlog += sizeof *frame + length;
    if (!(wire->watch.events & EPOLLOUT))
        task_defer_late(&wire->flush);
    return frame;
}

uint8_t *wire_send(struct wire *wire, uint8_t opcode, uint8_t flags,
                   const void *data, uint32_t length)
{
    struct frame *frame = queue_frame(wire, opcode, flags, length, length);

    if (length)
        frame->data = memcpy(frame->copy, data, length);
    return frame->header;
}

uint8_t *wire_lend(struct wire *wire, uint8_t opcode, uint8_t flags,
                   const void *data, uint32_t length)
{
    struct frame *frame = queue_frame(wire, opcode, flags, length, 0);

    frame->data = data;
    return frame->header;
}

void wire_then(struct wire *wire, storm_callback_fn *release, void *context)
{
    struct frame *last = TAILQ_LAST(&wire->frames, frame_queue);

    last->release = release;
    last->context = context;
}

static void drop_first_frame(struct wire *wire)
{
    struct frame *frame = TAILQ_FIRST(&wire->frames);

    TAILQ_REMOVE(&wire->frames, frame, link);
    wire->backlog -= sizeof *frame + frame->length;
    if (frame->release)
        frame->release(frame->context);
    free(frame);
}

struct gathering {
    struct iovec parts[MAX_SEND_PARTS];
    size_t count, skip, size;
};

static void gather(struct gathering *out, const void *data, size_t length)
{
    size_t skipped = MIN(out->skip, length);

    out->skip -= skipped;
    if (length == skipped)
        return;
    out->parts[out->count++] =
        (struct iovec){(char *)data + skipped, length - skipped};
    out->size += length - skipped;
}

/* Returns 0 if the socket may take more, or a negative errno. */
static int send_some(struct wire *wire)
{
    struct gathering out;
    struct frame *frame;

    out.count = out.size = 0;
    out.skip = wire->first_frame_sent;
    TAILQ_FOREACH(frame, &wire->frames, link) {
        if (out.count + 3 > MAX_SEND_PARTS)
            break;
        gather(&out, frame->header, PDU_HEADER_SIZE);
        gather(&out, frame->data, frame->length);
        gather(&out, "\0\0\0", padding(frame->length));
    }

    struct msghdr message = {.msg_iov = out.parts, .msg_iovlen = out.count};
    ssize_t sent = sendmsg(wire->watch.fd, &message, MSG_NOSIGNAL);
    if (sent < 0)
        return -errno;

    wire->first_frame_sent += sent;
    while ((frame = TAILQ_FIRST(&wire->frames)) &&
           wire->first_frame_sent >= frame_size(frame)) {
        wire->first_frame_sent -= frame_size(frame);
        drop_first_frame(wire);
    }
    return (size_t)sent < out.size ? -EAGAIN : 0;
}

static bool may_read(const struct wire *wire)
{
    return !wire->finishing && wire->backlog <= wire->max_backlog;
}

static void flush(struct task *task)
{
    struct wire *wire = CONTAINER(task, struct wire, flush);
    int err = 0;

    while (!err && !TAILQ_EMPTY(&wire->frames))
        err = send_some(wire);
    if (err && err != -EAGAIN)
        end(wire, -err, strerror(-err));
    else if (!err && wire->finishing)
        end(wire, ESHUTDOWN, "logged out");
    else
        watch_set(&wire->watch,
                  (err ? EPOLLOUT : 0) | (may_read(wire) ? EPOLLIN : 0));
}

/* ---- Receiving ---- */

static void expect(struct wire *wire, enum wire_part part, uint8_t *fill,
                   size_t length)
{
    wire->part = part;
    wire->fill = fill;
    wire->missing = length;
}

static int expect_data(struct wire *wire, struct storm_error *error)
{
    uint32_t length = pdu_data_length(wire->header);

    wire->data = NULL;
    if (length > wire->max_data_length)
        return storm_fail(error, EPROTO,
                          "a PDU carries %u bytes, and the limit is %u", length,
                          wire->max_data_length);
    if (length > 0) {
        if (wire->handler->place(wire, wire->header, &wire->data, error) < 0)
            return -error->code;
        if (!wire->data)
            wire->data = wire->own_data = storm_allocate(length);
    }
    expect(wire, WIRE_DATA, wire->data, length);
    return 0;
}

static int deliver(struct wire *wire, struct storm_error *error)
{
    int err = wire->handler->receive(wire, wire->header, wire->data, error);

    free(wire_take_data(wire));
    expect(wire, WIRE_HEADER, wire->header, PDU_HEADER_SIZE);
    return err;
}

static int finish_part(struct wire *wire, struct storm_error *error)
{
    switch (wire->part) {
    case WIRE_HEADER:
        expect(wire, WIRE_EXTRA_HEADERS, NULL, 4 * wire->header[PDU_AHS_WORDS]);
        return 0;
    case WIRE_EXTRA_HEADERS:
        return expect_data(wire, error);
    case WIRE_DATA:
        expect(wire, WIRE_PADDING, NULL,
               padding(pdu_data_length(wire->header)));
        return 0;
    default:
        return deliver(wire, error);
    }
}

static void advance(struct wire *wire, size_t length)
{
    wire->missing -= length;
    if (wire->fill)
        wire->fill += length;
}

static int consume(struct wire *wire, const uint8_t *bytes, size_t length,
                   struct storm_error *error)
{
    while (wire->watch.open && !wire->finishing) {
        size_t taken = MIN(length, wire->missing);

        if (wire->fill)
            memcpy(wire->fill, bytes, taken);
        advance(wire, taken);
        bytes += taken;
        length -= taken;
        if (wire->missing > 0)
            break;
        if (finish_part(wire, error) < 0)
            return -error->code;
    }
    return 0;
}

static void receive(struct wire *wire)
{
    /* Always emptied before returning, so all wires share it. */
    static uint8_t staging[STAGING_SIZE];
    size_t direct = wire->part == WIRE_DATA ? wire->missing : 0;
    struct iovec parts[] = {{wire->fill, direct}, {staging, sizeof staging}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = COUNT(parts)};
    ssize_t received = recvmsg(wire->watch.fd, &message, 0);
    struct storm_error error;

    if (received == 0) {
        end(wire, ECONNRESET, "the peer closed the connection");
    } else if (received > 0) {
        direct = MIN(direct, (size_t)received);
        advance(wire, direct);
        if (consume(wire, staging, received - direct, &error) < 0)
            wire->handler->ended(wire, &error);
    } else if (errno != EAGAIN) {
        end(wire, errno, strerror(errno));
    }
}

uint8_t *wire_take_data(struct wire *wire)
{
    uint8_t *data = wire->own_data;

    wire->own_data = NULL;
    return data;
}

/* ---- The connection ---- */

static void ready(struct watch *watch, uint32_t events)
{
    struct wire *wire = CONTAINER(watch, struct wire, watch);

    if (events & EPOLLOUT || !may_read(wire))
        task_defer_late(&wire->flush);
    if (events & ~EPOLLOUT && may_read(wire))
        receive(wire);
}

void wire_open(struct wire *wire, int socket)
{
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    TAILQ_INIT(&wire->frames);
    wire->finishing = false;
    wire->first_frame_sent = 0;
    wire->flush.run = flush;
    wire->watch.ready = ready;
    watch_open(&wire->watch, socket, EPOLLIN);
    expect(wire, WIRE_HEADER, wire->header, PDU_HEADER_SIZE);
}

void wire_finish(struct wire *wire)
{
    wire->finishing = true;
    task_defer_late(&wire->flush);
}

void wire_close(struct wire *wire)
{
    watch_close(&wire->watch);
    free(wire_take_data(wire));
    while (!TAILQ_EMPTY(&wire->frames))
        drop_first_frame(wire);
    task_cancel(&wire->flush);
}
