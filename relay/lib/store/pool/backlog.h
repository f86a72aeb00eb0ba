/* Each seat's writes, from when they are made until they are flushed. */
#pragma once

#include "state.h"

/* A caller's write or flush, which ends when all its pieces have. */
struct order;

struct order *order_new(struct pool *pool, pool_done_fn *done, void *context);
/* Adds a write to one seat. Fill in the data that it returns. */
uint8_t *order_add(struct order *order, unsigned slot, uint64_t offset,
                   size_t length, unsigned flags, struct tag tag);
void order_start(struct order *order);

/* Fiber. Brings a seat's holder, which is not live, up to date. On success it
 * may go live before anything else runs. */
int backlog_resend(struct seat *seat);
/* Copies what was last written to a range, if the backlog has it. */
bool backlog_peek(const struct seat *seat, uint64_t offset, void *data,
                  size_t length);
/* Whether no command is open for it. Then it may be forgotten. */
bool backlog_is_idle(const struct seat *seat);
/* Its orders go on without it. */
void backlog_forget(struct seat *seat);

void backlog_advance(struct pool *pool);
