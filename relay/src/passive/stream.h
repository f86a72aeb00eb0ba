/* The PDUs that go one way, from one socket to another.
 *
 * They are received into a buffer, changed there, and sent from there: one
 * system call each way for all that has arrived, and no copy in between. While
 * the sink takes no more, nothing is read.
 */
#pragma once

#include <storm/service.h>

#include "iscsi/params.h"

struct stream;

enum stream_plan {
    /* The data goes on as it comes, by way of run. With a data digest, it
     * waits until that has been verified. */
    STREAM_FLOW,
    /* The PDU waits until it is whole, and goes by way of edit. */
    STREAM_HOLD,
    /* The PDU goes nowhere. */
    STREAM_DROP,
};

/* A handler changes bytes in place, and the stream sees to the digests. */
struct stream_handler {
    /* Takes an intact header. Returns a plan, or an error. */
    int (*begin)(struct stream *stream, uint8_t *header,
                 struct storm_error *error);
    void (*run)(struct stream *stream, uint8_t *data, uint32_t length);
    /* May shorten the data, by the length in the header. */
    int (*edit)(struct stream *stream, uint8_t *header, uint8_t *data,
                struct storm_error *error);
};

struct framing {
    bool header_digest, data_digest;
};

struct stream {
    const struct stream_handler *handler;
    struct framing framing; /* A change applies from the next PDU on. */

    /* In the buffer, what is before sent has gone, what is before ready may go,
     * and what is before filled has come. */
    uint8_t *buffer;
    size_t sent, ready, filled;

    bool has_begun; /* The PDU at ready has a plan. */
    enum stream_plan plan;
    uint32_t data_due, padding_due; /* Of a PDU whose header has gone on. */
};

/* A PDU may carry OUR_SEGMENT_LENGTH bytes. */
void stream_init(struct stream *stream, const struct stream_handler *handler);
void stream_free(struct stream *stream);

/* Each fails if the connection can go no further. Receive only when the stream
 * is not blocked. */
int stream_receive(struct stream *stream, int source,
                   struct storm_error *error);
int stream_send(struct stream *stream, int sink, struct storm_error *error);

/* Whether all that has come has gone on, and it ended with a whole PDU. */
static inline bool stream_is_idle(const struct stream *stream)
{
    return stream->sent == stream->filled && !stream->data_due &&
           !stream->padding_due;
}

static inline bool stream_is_blocked(const struct stream *stream)
{
    return stream->sent < stream->ready;
}
