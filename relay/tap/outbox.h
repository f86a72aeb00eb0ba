/* Messages on their way to the relay. Nothing here waits: what finds no relay,
 * or no room, is dropped. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "tap/protocol.h"

/* The checksums of about 2 GB. */
#define OUTBOX_SIZE (4 << 20)

struct outbox {
    const char *path;
    bool is_partial;
    int socket;           /* Or -1. */
    uint64_t connections; /* So far. */
    uint64_t next_attempt;
    bool has_complained;
    uint64_t lost;   /* Messages, of which the relay has not heard. */
    size_t urgent;   /* Checksums of writes that came since the last flush. */
    size_t boundary; /* The first message of which nothing has been sent. */
    size_t start, end;
    /* The latest, which may yet grow. There is none if its file is 0. */
    struct tap_range range;
    uint8_t *bytes; /* Most are never touched, and so cost nothing. */
};

/* Fails for lack of memory. */
bool outbox_init(struct outbox *outbox, const char *path, bool is_partial);
void outbox_free(struct outbox *outbox);
/* Ends the connection, until the next flush. */
void outbox_close(struct outbox *outbox);
/* Connects if need be, and sends what the socket takes. */
void outbox_flush(struct outbox *outbox);

void outbox_range(struct outbox *outbox, enum tap_type type, uint64_t file,
                  uint64_t offset, uint64_t length);
void outbox_copying(struct outbox *outbox);

/* What is said of some chunks of one file. */
struct label {
    uint64_t file;
    const char *path;
    uint8_t io_class;
    uint8_t flags; /* enum tap_chunks_flag */
};

/* Packs checksums into as few messages as it can. */
struct batch {
    struct outbox *outbox;
    enum tap_type type;
    struct label label;
    uint16_t count;
    uint64_t sums[TAP_MAX_SUMS];
};

void batch_begin(struct batch *batch, struct outbox *outbox, enum tap_type type,
                 struct label label);
void batch_add(struct batch *batch, uint64_t sum);
void batch_end(struct batch *batch);
