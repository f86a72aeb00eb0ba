#include "passive/stream.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "core/error.h"
#include "iscsi/digest.h"
#include "iscsi/pdu.h"

#define PDU_MAX_SIZE                                                           \
    (PDU_HEADER_SIZE + PDU_AHS_MAX + OUR_SEGMENT_LENGTH + 2 * DIGEST_SIZE)
/* A PDU that begins in the first half fits without being moved. */
#define BUFFER_SIZE (2 * PDU_MAX_SIZE)

void stream_init(struct stream *stream, const struct stream_handler *handler)
{
    *stream = (struct stream){.handler = handler,
                              .buffer = storm_allocate(BUFFER_SIZE)};
}

void stream_free(struct stream *stream)
{
    free(stream->buffer);
}

/* ---- Digests ---- */

static bool is_intact(const uint8_t *bytes, uint32_t length)
{
    return digest_matches(bytes + length,
                          digest_add(DIGEST_START, bytes, length));
}

static void seal(uint8_t *bytes, uint32_t length)
{
    digest_put(bytes + length, digest_add(DIGEST_START, bytes, length));
}

/* ---- PDUs ---- */

/* Where the parts of a PDU lie, counted from its first byte. */
struct layout {
    uint32_t headers_end, data, data_end, padding_end, end;
};

static struct layout lay_out(struct framing framing, const uint8_t *header)
{
    uint32_t length = pdu_data_length(header);
    struct layout at = {.headers_end =
                            PDU_HEADER_SIZE + pdu_ahs_length(header)};

    at.data = at.headers_end + framing.header_digest * DIGEST_SIZE;
    at.data_end = at.data + length;
    at.padding_end = at.data_end + pdu_padding(length);
    at.end = at.padding_end + (framing.data_digest && length) * DIGEST_SIZE;
    return at;
}

static int begin(struct stream *stream, uint8_t *pdu, struct layout at,
                 struct storm_error *error)
{
    if (stream->framing.header_digest && !is_intact(pdu, at.headers_end))
        return storm_fail(error, EBADMSG, "a PDU's header failed its digest");
    if (pdu_data_length(pdu) > OUR_SEGMENT_LENGTH)
        return storm_fail(error, EPROTO,
                          "a PDU carries %u bytes, and the limit is %u",
                          pdu_data_length(pdu), OUR_SEGMENT_LENGTH);

    int plan = stream->handler->begin(stream, pdu, error);
    stream->plan = plan;
    stream->has_begun = plan >= 0;
    return MIN(plan, 0);
}

/* Lets a header go ahead of its data. */
static void release_header(struct stream *stream, uint8_t *pdu,
                           struct layout at)
{
    if (stream->framing.header_digest)
        seal(pdu, at.headers_end);
    stream->data_due = at.data_end - at.data;
    stream->padding_due = at.padding_end - at.data_end;
    stream->ready += at.data;
    stream->has_begun = false;
}

static void release_run(struct stream *stream)
{
    size_t present = stream->filled - stream->ready;
    uint32_t data = MIN(present, stream->data_due);
    uint32_t padding = MIN(present - data, stream->padding_due);

    if (data)
        stream->handler->run(stream, stream->buffer + stream->ready, data);
    stream->data_due -= data;
    stream->padding_due -= padding;
    stream->ready += data + padding;
}

/* Lets the first bytes of a whole PDU go, and cuts out the rest. */
static void keep(struct stream *stream, uint32_t kept, uint32_t size)
{
    uint8_t *pdu = stream->buffer + stream->ready;

    if (kept < size)
        memmove(pdu + kept, pdu + size, stream->filled - stream->ready - size);
    stream->filled -= size - kept;
    stream->ready += kept;
    stream->has_begun = false;
}

static int release_whole(struct stream *stream, uint8_t *pdu, struct layout was,
                         struct storm_error *error)
{
    /* The last reply of a login is in the framing that it puts an end to. */
    struct framing framing = stream->framing;
    uint8_t *data = pdu + was.data;

    if (was.end > was.padding_end &&
        !is_intact(data, was.padding_end - was.data))
        return storm_fail(error, EBADMSG, "a PDU's data failed its digest");
    if (stream->plan == STREAM_FLOW)
        stream->handler->run(stream, data, pdu_data_length(pdu));
    else if (stream->handler->edit(stream, pdu, data, error) < 0)
        return -error->code;

    struct layout at = lay_out(framing, pdu);
    memset(pdu + at.data_end, 0, at.padding_end - at.data_end);
    if (framing.header_digest)
        seal(pdu, at.headers_end);
    if (at.end > at.padding_end)
        seal(data, at.padding_end - at.data);
    keep(stream, at.end, was.end);
    return 0;
}

/* Moves ready as far as what has come allows. */
static int advance(struct stream *stream, struct storm_error *error)
{
    for (;;) {
        release_run(stream);

        uint8_t *pdu = stream->buffer + stream->ready;
        size_t present = stream->filled - stream->ready;
        if (present < PDU_HEADER_SIZE)
            return 0;

        struct layout at = lay_out(stream->framing, pdu);
        if (present < at.data)
            return 0;
        if (!stream->has_begun && begin(stream, pdu, at, error) < 0)
            return -error->code;
        if (stream->plan == STREAM_FLOW && at.end == at.padding_end)
            release_header(stream, pdu, at);
        else if (present < at.end)
            return 0;
        else if (stream->plan == STREAM_DROP)
            keep(stream, 0, at.end);
        else if (release_whole(stream, pdu, at, error) < 0)
            return -error->code;
    }
}

/* ---- Sockets ---- */

/* Starts over at the front, which is in the cache, when that is cheap. */
static void make_room(struct stream *stream)
{
    size_t kept = stream->filled - stream->ready;

    if (kept > PDU_HEADER_SIZE && stream->ready <= PDU_MAX_SIZE)
        return;
    memmove(stream->buffer, stream->buffer + stream->ready, kept);
    stream->sent = stream->ready = 0;
    stream->filled = kept;
}

static int fail_unless_waiting(struct storm_error *error)
{
    return errno == EAGAIN ? 0
                           : storm_fail(error, errno, "%s", strerror(errno));
}

int stream_receive(struct stream *stream, int source, struct storm_error *error)
{
    make_room(stream);

    ssize_t count = recv(source, stream->buffer + stream->filled,
                         BUFFER_SIZE - stream->filled, 0);
    if (count < 0)
        return fail_unless_waiting(error);
    if (count == 0)
        return storm_fail(error, ECONNRESET, "it closed the connection");
    stream->filled += count;
    return advance(stream, error);
}

int stream_send(struct stream *stream, int sink, struct storm_error *error)
{
    if (!stream_is_blocked(stream))
        return 0;

    ssize_t count = send(sink, stream->buffer + stream->sent,
                         stream->ready - stream->sent, MSG_NOSIGNAL);
    if (count < 0)
        return fail_unless_waiting(error);
    stream->sent += count;
    return 0;
}
