#include "stream.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "core/util.h"

/* Most streams are emptied at once, so one buffer serves them all. */
static uint8_t buffer[256 * KIB];

/* Returns how many of the buffer's bytes may pass now. */
static ssize_t check(struct stream *stream, size_t length,
                     struct storm_error *error)
{
    size_t header_size =
        PDU_HEADER_SIZE + (stream->framing.header_digest ? DIGEST_SIZE : 0);
    size_t at = stream->body_left;

    while (at + header_size <= length) {
        uint8_t *header = buffer + at;
        int body =
            request_check(stream->terms, &stream->framing, header, error);

        if (body < 0 || writes_follow(stream->writes, header, error) < 0)
            return -error->code;
        at += header_size + body;
    }
    size_t passing = MIN(at, length);

    stream->body_left = at - passing;
    stream->held_length = length - passing;
    memcpy(stream->held, buffer + passing, stream->held_length);
    return passing;
}

/* Returns how many bytes of the buffer are to be sent. */
static ssize_t fill(struct stream *stream, int from, struct storm_error *error)
{
    size_t held = stream->held_length;
    ssize_t count = recv(from, buffer + held, sizeof buffer - held, 0);

    if (count == 0)
        return storm_fail(error, ESHUTDOWN, "the connection has ended");
    if (count < 0)
        return errno == EAGAIN ? 0 : fail_errno(error, "cannot receive");
    if (!stream->terms)
        return count;
    memcpy(buffer, stream->held, held);
    return check(stream, held + count, error);
}

static ssize_t send_some(int to, const uint8_t *bytes, size_t length,
                         struct storm_error *error)
{
    ssize_t count = send(to, bytes, length, 0);

    if (count < 0)
        return errno == EAGAIN ? 0 : fail_errno(error, "cannot send");
    return count;
}

static void drop_backlog(struct stream *stream)
{
    free(stream->backlog);
    stream->backlog = NULL;
    stream->sent = stream->waiting = 0;
}

static int send_backlog(struct stream *stream, int to,
                        struct storm_error *error)
{
    ssize_t count =
        send_some(to, stream->backlog + stream->sent, stream->waiting, error);

    if (count < 0)
        return count;
    stream->sent += count;
    stream->waiting -= count;
    if (!stream->waiting)
        drop_backlog(stream);
    return 0;
}

int stream_move(struct stream *stream, int from, int to,
                struct storm_error *error)
{
    ssize_t length, count;

    if (stream->waiting)
        return send_backlog(stream, to, error);
    if ((length = fill(stream, from, error)) <= 0)
        return length;
    if ((count = send_some(to, buffer, length, error)) < 0)
        return count;
    if ((stream->waiting = length - count))
        stream->backlog = memcpy(storm_allocate(stream->waiting),
                                 buffer + count, stream->waiting);
    return 0;
}

void stream_discard(struct stream *stream)
{
    drop_backlog(stream);
    free(stream->writes);
    stream->writes = NULL;
}
