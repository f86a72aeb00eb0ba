/* Putting a stack's format on a volume, opening it, and taking it off. All
 * block. A stack that only transforms data has an empty format, but needs a
 * blank volume all the same.
 *
 * During a format or an erase, the first block holds a marker. A volume with
 * the marker has no data on it, so both can be killed and run again.
 */
#pragma once

#include "core/stack.h"

int open_volume(struct stack *stack, struct storm_error *error);
/* Refuses a volume that is not blank, unless forced. */
int format_volume(struct stack *stack, bool force, struct storm_error *error);
/* Refuses a volume that holds something the stack cannot open. */
int erase_volume(struct stack *stack, struct storm_error *error);
