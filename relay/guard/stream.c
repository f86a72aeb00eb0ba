#include "stream.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "core/util.h"

#define PIPE_SIZE (256 * KIB)
/* So that a flood of small PDUs leaves other connections their turn. */
#define MAX_STEPS 128

/* Most streams are emptied at once, so one pipe serves nearly all. */
static int spare[2] = {-1, -1};

static int take_pipe(int ends[2])
{
    if (spare[0] >= 0) {
        memcpy(ends, spare, sizeof spare);
        spare[0] = -1;
        return 0;
    }
    if (pipe2(ends, O_NONBLOCK | O_CLOEXEC) < 0)
        return -1;
    /* Past the user's allowance it stays small, which only costs speed. */
    fcntl(ends[0], F_SETPIPE_SZ, PIPE_SIZE);
    return 0;
}

static void close_pipe(const int ends[2])
{
    close(ends[0]);
    close(ends[1]);
}

static void return_empty_pipe(const int ends[2])
{
    if (spare[0] < 0)
        memcpy(spare, ends, sizeof spare);
    else
        close_pipe(ends);
}

static ssize_t splice_some(int from, int to, size_t length)
{
    return splice(from, NULL, to, NULL, length, SPLICE_F_NONBLOCK);
}

static int explain(ssize_t result, struct storm_error *error)
{
    if (result == 0)
        return storm_fail(error, ESHUTDOWN, "the connection has ended");
    return fail_errno(error, "the connection has failed");
}

/* The target gets the copy that was checked: a peer on this host could still
 * change pages that are spliced. */
static int pass_header(struct stream *stream, struct storm_error *error)
{
    int body =
        request_check(stream->terms, &stream->framing, stream->header, error);

    if (body < 0 || writes_check(stream->writes, stream->header, error) < 0)
        return -error->code;
    if (write(stream->pipe[1], stream->header, PDU_HEADER_SIZE) < 0)
        return explain(-1, error);
    writes_follow(stream->writes, stream->header);
    stream->waiting += PDU_HEADER_SIZE;
    stream->header_length = 0;
    stream->body_left = body;
    return 0;
}

static int take_step(struct stream *stream, int from, struct storm_error *error)
{
    ssize_t count;

    if (stream->header_length == PDU_HEADER_SIZE)
        return pass_header(stream, error);
    if (stream->body_left) {
        count = splice_some(from, stream->pipe[1], stream->body_left);
        if (count <= 0)
            return explain(count, error);
        stream->body_left -= count;
        stream->waiting += count;
        return 0;
    }
    count = recv(from, stream->header + stream->header_length,
                 PDU_HEADER_SIZE - stream->header_length, 0);
    if (count <= 0)
        return explain(count, error);
    stream->header_length += count;
    return 0;
}

static int fill(struct stream *stream, int from, struct storm_error *error)
{
    int result = 0;

    if (!stream->terms) {
        ssize_t count = splice_some(from, stream->pipe[1], MIB);

        if (count <= 0)
            return explain(count, error);
        stream->waiting = count;
        return 0;
    }
    for (int step = 0; step < MAX_STEPS && result == 0; step++)
        result = take_step(stream, from, error);
    return result;
}

static int drain(struct stream *stream, int to, struct storm_error *error)
{
    ssize_t count = splice_some(stream->pipe[0], to, stream->waiting);

    if (count <= 0)
        return explain(count, error);
    stream->waiting -= count;
    return 0;
}

static bool failed(int result)
{
    return result < 0 && result != -EAGAIN;
}

int stream_move(struct stream *stream, int from, int to,
                struct storm_error *error)
{
    int result = 0;

    if (!stream->waiting) {
        if (take_pipe(stream->pipe) < 0)
            return fail_errno(error, "cannot make a pipe");
        result = fill(stream, from, error);
    }
    while (!failed(result) && stream->waiting) {
        result = drain(stream, to, error);
        if (stream->waiting)
            break;
        /* No event will announce a header that has been read already. */
        if (stream->header_length == PDU_HEADER_SIZE)
            result = pass_header(stream, error);
    }
    if (!stream->waiting)
        return_empty_pipe(stream->pipe);
    return failed(result) ? result : 0;
}

void stream_discard(struct stream *stream)
{
    if (stream->waiting)
        close_pipe(stream->pipe);
    stream->waiting = 0;
    free(stream->writes);
    stream->writes = NULL;
}
