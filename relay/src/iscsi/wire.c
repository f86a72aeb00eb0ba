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
    uint8_t header_size, after_data_size;
    uint8_t header[PDU_HEADER_SIZE + DIGEST_SIZE];
    uint8_t after_data[3 + DIGEST_SIZE];
    uint8_t copy[];
};

static uint32_t after_data_size(const struct wire *wire, uint32_t length)
{
    return pdu_padding(length) + (length && wire->data_digest) * DIGEST_SIZE;
}

static uint32_t sum_data(const void *data, uint32_t length,
                         const uint8_t *padding)
{
    return digest_add(digest_add(DIGEST_START, data, length), padding,
                      pdu_padding(length));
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
    return frame->header_size + frame->length + frame->after_data_size;
}

static struct frame *queue_frame(struct wire *wire, uint8_t opcode,
                                 uint8_t flags, const void *data,
                                 uint32_t length, size_t room)
{
    struct frame *frame = storm_allocate(sizeof *frame + room);

    *frame = (struct frame){
        .data = data,
        .length = length,
        .header_size = PDU_HEADER_SIZE + wire->header_digest * DIGEST_SIZE,
        .after_data_size = after_data_size(wire, length),
        .header = {opcode, flags},
    };
    put24(frame->header + PDU_DATA_LENGTH, length);
    if (wire->data_digest && length)
        digest_put(frame->after_data + pdu_padding(length),
                   sum_data(data, length, frame->after_data));
    TAILQ_INSERT_TAIL(&wire->frames, frame, link);
    wire->backlog += sizeof *frame + length;
    if (!(wire->watch.events & EPOLLOUT))
        task_defer_last(&wire->flush);
    return frame;
}

uint8_t *wire_send(struct wire *wire, uint8_t opcode, uint8_t flags,
                   const void *data, uint32_t length)
{
    struct frame *frame =
        queue_frame(wire, opcode, flags, data, length, length);

    if (length)
        frame->data = memcpy(frame->copy, data, length);
    return frame->header;
}

uint8_t *wire_lend(struct wire *wire, uint8_t opcode, uint8_t flags,
                   const void *data, uint32_t length)
{
    return queue_frame(wire, opcode, flags, data, length, 0)->header;
}

void wire_then(struct wire *wire, storm_callback_fn *release, void *context)
{
    struct frame *last = TAILQ_LAST(&wire->frames, frame_queue);

    last->release = release;
    last->context = context;
}

static bool may_be_overtaken(const struct wire *wire, const struct frame *frame)
{
    if (frame == TAILQ_FIRST(&wire->frames) && wire->first_frame_sent)
        return false;
    switch (pdu_opcode(frame->header)) {
    case PDU_COMMAND:
    case PDU_DATA_OUT:
    case PDU_RESPONSE:
    case PDU_DATA_IN:
    case PDU_R2T:
        return true;
    default:
        return false;
    }
}

/* Whether it holds a StatSN or a CmdSN, which have the same place. */
static bool is_numbered(const uint8_t *header)
{
    if (pdu_opcode(header) == PDU_DATA_IN)
        return header[PDU_FLAGS] & PDU_HAS_STATUS;
    return pdu_opcode(header) != PDU_DATA_OUT;
}

void wire_hurry(struct wire *wire)
{
    struct frame *nop = TAILQ_LAST(&wire->frames, frame_queue);
    struct frame *place = nop, *other;
    bool takes_number = pdu_opcode(nop->header) == PDU_NOP_IN
                            ? get32(nop->header + PDU_TASK_TAG) != PDU_NO_TAG
                            : !(nop->header[0] & PDU_IMMEDIATE);

    while ((other = TAILQ_PREV(place, frame_queue, link)) &&
           may_be_overtaken(wire, other)) {
        place = other;
        if (is_numbered(other->header)) {
            uint32_t number = get32(other->header + PDU_STAT_SN);

            put32(nop->header + PDU_STAT_SN, number);
            put32(other->header + PDU_STAT_SN, number + takes_number);
        }
    }
    if (place != nop) {
        TAILQ_REMOVE(&wire->frames, nop, link);
        TAILQ_INSERT_BEFORE(place, nop, link);
    }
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
        /* Not sooner, for wire_hurry may still change the header. */
        if (frame->header_size > PDU_HEADER_SIZE)
            digest_put(
                frame->header + PDU_HEADER_SIZE,
                digest_add(DIGEST_START, frame->header, PDU_HEADER_SIZE));
        gather(&out, frame->header, frame->header_size);
        gather(&out, frame->data, frame->length);
        gather(&out, frame->after_data, frame->after_data_size);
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

static bool header_is_intact(const struct wire *wire)
{
    uint32_t size = PDU_HEADER_SIZE + pdu_ahs_length(wire->header);

    return !wire->header_digest ||
           digest_matches(wire->header + size,
                          digest_add(DIGEST_START, wire->header, size));
}

static bool data_is_intact(const struct wire *wire)
{
    uint32_t length = pdu_data_length(wire->header);

    return !wire->data_digest || !length ||
           digest_matches(wire->after_data + pdu_padding(length),
                          sum_data(wire->data, length, wire->after_data));
}

static int expect_data(struct wire *wire, struct storm_error *error)
{
    uint32_t length = pdu_data_length(wire->header);

    wire->data = NULL;
    if (!header_is_intact(wire))
        return storm_fail(error, EBADMSG, "a PDU's header failed its digest");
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
    int err;

    if (data_is_intact(wire))
        err = wire->handler->receive(wire, wire->header, wire->data, error);
    else if (wire->handler->damaged)
        err = wire->handler->damaged(wire, wire->header, error);
    else
        err = storm_fail(error, EBADMSG, "a PDU's data failed its digest");
    free(wire_take_data(wire));
    expect(wire, WIRE_HEADER, wire->header, PDU_HEADER_SIZE);
    return err;
}

static int finish_part(struct wire *wire, struct storm_error *error)
{
    switch (wire->part) {
    case WIRE_HEADER:
        expect(wire, WIRE_AFTER_HEADER, wire->header + PDU_HEADER_SIZE,
               pdu_ahs_length(wire->header) +
                   wire->header_digest * DIGEST_SIZE);
        return 0;
    case WIRE_AFTER_HEADER:
        return expect_data(wire, error);
    case WIRE_DATA:
        expect(wire, WIRE_AFTER_DATA, wire->after_data,
               after_data_size(wire, pdu_data_length(wire->header)));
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
        task_defer_last(&wire->flush);
    if (events & ~EPOLLOUT && may_read(wire))
        receive(wire);
}

void wire_open(struct wire *wire, int socket)
{
    set_option(socket, IPPROTO_TCP, TCP_NODELAY, true);
    TAILQ_INIT(&wire->frames);
    wire->header_digest = wire->data_digest = wire->finishing = false;
    wire->first_frame_sent = 0;
    wire->flush.run = flush;
    wire->watch.ready = ready;
    watch_open(&wire->watch, socket, EPOLLIN);
    expect(wire, WIRE_HEADER, wire->header, PDU_HEADER_SIZE);
}

void wire_finish(struct wire *wire)
{
    wire->finishing = true;
    task_defer_last(&wire->flush);
}

void wire_close(struct wire *wire)
{
    watch_close(&wire->watch);
    free(wire_take_data(wire));
    while (!TAILQ_EMPTY(&wire->frames))
        drop_first_frame(wire);
    task_cancel(&wire->flush);
}
