/* One direction of a connection after its login. Data goes from socket to
 * socket through a pipe; only the headers of requests are ever read. */
#pragma once

#include "terms.h"
#include "writes.h"

/* A zeroed struct passes everything. */
struct stream {
    /* With these, each header is checked. */
    const struct terms *terms;
    struct framing framing;
    struct writes *writes; /* Freed with the stream. */

    uint8_t header[PDU_HEADER_SIZE];
    size_t header_length;
    /* What is still to come of the PDU whose header has been passed. */
    size_t body_left;

    /* It has a pipe only while bytes wait in it. */
    size_t waiting;
    int pipe[2];
};

/* Does a bounded amount of work. Afterwards, wait for room in `to` if bytes
 * are waiting, and otherwise for more in `from`. Fails with ESHUTDOWN once
 * `from` has ended and all is passed on, and with EPERM for a refusal. */
int stream_move(struct stream *stream, int from, int to,
                struct storm_error *error);
void stream_discard(struct stream *stream);
