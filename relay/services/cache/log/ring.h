/* Reading and writing the log's volume, which one relay holds at a time. Each
 * write is durable when it ends. All but ring_send is for fibers. */
#pragma once

#include "state.h"

/* Starts the one or two requests for whole blocks of the ring, and returns how
 * many. like, which it only reads, has the op and data; its offset is a
 * position. tie may be NULL. */
unsigned ring_send(struct log *log, const struct storm_io *like,
                   const struct storm_io *tie, storm_done_fn *done,
                   void *context);

/* Reads so much from a position on. Free *bytes, even after an error. */
int ring_read(struct log *log, uint64_t position, size_t length,
              uint8_t **bytes, struct storm_error *error);
int ring_write(struct log *log, uint64_t position, void *bytes, size_t length,
               struct storm_error *error);
/* Zeroes what lies between the head and the tail. */
int ring_wipe_free(struct log *log, struct storm_error *error);

int ring_read_header(struct log *log, struct header *header,
                     struct storm_error *error);
/* Makes next the log's header, with the head as it is. */
int ring_commit(struct log *log, struct header *next,
                struct storm_error *error);
/* Takes the log from whoever had it, once that one must have noticed. */
int ring_take(struct log *log, struct storm_error *error);
/* Due before each write, to the disk below too. Fails if another relay may have
 * taken the log. The write is to have storm_io_abort_on_loss(held_losses). */
int ring_hold(struct log *log, struct storm_error *error);
