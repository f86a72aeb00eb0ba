/* What the fuzz targets share: an input to take bytes from, and the real event
 * loop with a clock that moves only when it is told to. */
#pragma once

#include <stdlib.h>

#include "iscsi/wire.h"

/* libFuzzer's stack trace names the line. */
#define REQUIRE(condition) ((condition) ? (void)0 : abort())

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

struct input {
    const uint8_t *bytes;
    size_t size;
};

/* 0 once the input is used up. */
uint8_t take_byte(struct input *input);
/* As much as is left, if that is less than length. */
struct input take(struct input *input, size_t length);
/* Queues a header and its data, and returns the header. It is given no
 * additional segments, and a true length. */
uint8_t *take_pdu(struct input *input, struct wire *wire);

/* Runs the loop until the wire has been quiet for a few turns. */
void settle(const struct wire *wire);
void turn(void);
void pass_time(uint64_t milliseconds);

/* Handlers for a wire that stands in for the relay's peer. Whatever it is
 * sent, the relay's own PDUs must be well formed. */
int peer_place(struct wire *wire, const uint8_t *header, uint8_t **data,
               struct storm_error *error);
void peer_ended(struct wire *wire, const struct storm_error *why);
