/* Services that see or rewrite bytes in place, in either mode. */
#pragma once

#include "core/stack.h"

/* Refuses a stack that cannot run in passive mode. Call it after stack_add. */
int stack_check_passive(const struct stack *stack, struct storm_error *error);
/* Whether every service understands the operation. If not, a command that
 * zeroes or discards must not reach the storage. */
bool stack_understands(const struct stack *stack, enum storm_op op);

/* Takes a run of a read or write through every service, after stack_start.
 * offset is in bytes from the start of the volume. The bytes change only if
 * stack_transforms. */
void stack_pass(struct stack *stack, enum storm_op op, uint64_t offset,
                void *data, size_t length);

/* In active mode: the submit of a service that has only pass. */
void submit_by_passing(struct storm_stage *stage, struct storm_io *io);
