/* Makes one range equal on the copies, with the range locked.
 *
 * If part of the range is unreconciled, the first such part is made equal on
 * all copies that take writes. Otherwise the range goes to the rebuilding
 * copies that have missed it. Only blocks that differ are written, so that a
 * sparse copy stays sparse; and those that are unsound. */
#pragma once

#include "volume.h"

struct mend;

/* err is 0, -EAGAIN if the copies changed state meanwhile, or -EIO if no
 * trusted copy can read the range. The maps say what is left to do. */
typedef void mend_done_fn(void *context, int err);

/* Whether a mend can succeed now. */
bool mend_is_possible(const struct volume *volume);
/* The range is of whole grains. done never runs inside the call. */
struct mend *mend_start(struct volume *volume, struct extent range,
                        mend_done_fn *done, void *context);
/* It carries on, but done is not called. */
void mend_disown(struct mend *mend);
