/* SPDX-License-Identifier: Apache-2.0 */
/* How commands reach a volume. One connection exists at a time. */
#ifndef LOAD_TRANSPORT_H
#define LOAD_TRANSPORT_H

#include <stdbool.h>
#include <stdint.h>

enum operation {
    OP_READ,
    OP_WRITE,
    OP_FLUSH,
    OP_DISCARD,
    OP_ZERO,
};

enum outcome {
    OUTCOME_DONE,
    OUTCOME_UNKNOWN, /* Cut off or turned away; a write may have landed. */
    OUTCOME_FAILED,
};

struct command {
    enum operation operation;
    uint64_t offset;
    uint32_t length;
    bool fua;
    void *data;
    /* Called once for each submission, from poll() or close(). */
    void (*finished)(struct command *command, enum outcome outcome);
};

struct endpoint {
    const char *url;
    const char *initiator_name;
    bool header_digest;
};

struct geometry {
    uint64_t size;
    uint32_t block_size;
};

/* A false result means that the connection is useless and must be closed. */
struct transport {
    bool (*open)(const struct endpoint *endpoint, struct geometry *geometry);
    bool (*submit)(struct command *command);
    bool (*poll)(int timeout_ms);
    void (*close)(void); /* Also after a failed open(). */
    const char *(*error)(void);
};

extern const struct transport device_transport, iscsi_transport, nbd_transport;

#endif
