/* PDUs over one TCP connection, for the target and the initiator alike.
 *
 * One system call receives every PDU that has arrived, and one sends all that
 * a turn of the loop has queued. Large payloads go between the socket and
 * their owner's buffer without a copy.
 */
#pragma once

#include <storm/service.h>

#include "core/loop.h"
#include "iscsi/digest.h"
#include "iscsi/pdu.h"

struct wire;

/* A handler that returns an error ends the connection. A header is followed by
 * its additional segments, and has passed its digest. */
struct wire_handler {
    /* A header with data has arrived. Point *data at room for it, or leave it
     * NULL for a buffer of the wire's. */
    int (*place)(struct wire *wire, const uint8_t *header, uint8_t **data,
                 struct storm_error *error);
    int (*receive)(struct wire *wire, const uint8_t *header,
                   const uint8_t *data, struct storm_error *error);
    /* The handler must close the wire, and may not free it until deferred
     * tasks run. */
    void (*ended)(struct wire *wire, const struct storm_error *why);
    /* Runs instead of receive if the data failed its digest, though it has
     * been placed. If NULL, the connection ends with EBADMSG, as it always
     * does for a header. */
    int (*damaged)(struct wire *wire, const uint8_t *header,
                   struct storm_error *error);
};

struct wire {
    const struct wire_handler *handler;
    uint32_t max_data_length; /* A longer incoming PDU is an error. */
    size_t max_backlog;       /* Reading pauses while more is unsent. */
    /* Off in a wire just opened. They apply to the PDUs that are queued, or
     * that begin to be read, after they are set. */
    bool header_digest, data_digest;
    struct watch watch;
    bool finishing;

    /* The PDU that is arriving, and what is still to come of its part. */
    enum wire_part {
        WIRE_HEADER,
        WIRE_AFTER_HEADER, /* Additional segments, and the digest. */
        WIRE_DATA,
        WIRE_AFTER_DATA, /* Padding, and the digest. */
    } part;
    uint8_t *fill;
    size_t missing;
    uint8_t header[PDU_HEADER_SIZE + PDU_AHS_MAX + DIGEST_SIZE];
    uint8_t after_data[3 + DIGEST_SIZE];
    uint8_t *data, *own_data;

    TAILQ_HEAD(frame_queue, frame) frames;
    size_t backlog;
    size_t first_frame_sent;
    struct task flush;
};

/* Set handler and the two limits first. The wire owns the socket. */
void wire_open(struct wire *wire, int socket);
/* Drops what is unsent. Allowed on a wire that is not open. */
void wire_close(struct wire *wire);
/* Reads no more, and ends once everything queued is sent. */
void wire_finish(struct wire *wire);

/* In receive: takes over a buffer of the wire's. NULL if there is no data. */
uint8_t *wire_take_data(struct wire *wire);

/* Both queue a PDU and return its header, for the caller to complete at once.
 * Lent data must last until this PDU or a later one calls its release. */
uint8_t *wire_send(struct wire *wire, uint8_t opcode, uint8_t flags,
                   const void *data, uint32_t length);
uint8_t *wire_lend(struct wire *wire, uint8_t opcode, uint8_t flags,
                   const void *data, uint32_t length);
/* Calls release when the PDU queued last has been sent or dropped. */
void wire_then(struct wire *wire, storm_callback_fn *release, void *context);
/* Moves the PDU queued last, a NOP with its header complete, ahead of the
 * commands, data and replies that have not begun to leave. The StatSNs or
 * CmdSNs are dealt out again, so that the peer sees them in order. */
void wire_hurry(struct wire *wire);
