/* One direction of a connection after its login. One system call takes all
 * that has arrived and one passes it on, which for a target's small PDUs costs
 * less than splicing each past its header. */
#pragma once

#include "terms.h"
#include "writes.h"

/* A zeroed struct passes everything. */
struct stream {
    /* With these, each header is checked. */
    const struct terms *terms;
    struct framing framing;
    struct writes *writes; /* Freed with the stream. */

    /* The start of a header, held back until all of it has come. */
    uint8_t held[PDU_HEADER_SIZE + DIGEST_SIZE];
    size_t held_length;
    /* What is still to come of the PDU whose header has been passed. */
    size_t body_left;

    /* What the receiver had no room for. */
    uint8_t *backlog;
    size_t sent, waiting;
};

/* Does a bounded amount of work. Afterwards, wait for room in `to` if bytes
 * are waiting, and otherwise for more in `from`. Fails with ESHUTDOWN once
 * `from` has ended and all is passed on, and with EPERM for a refusal. */
int stream_move(struct stream *stream, int from, int to,
                struct storm_error *error);
void stream_discard(struct stream *stream);
