/* Passes writes on, and decides what the view does next.
 *
 * Writes to a journal go in single file with updates and scans. So the write
 * that completes a commit waits for its plan, and the guest hears that it is
 * done only once the commit is in the model. Other writes wait only for a scan.
 */
#pragma once

#include "view/state.h"

void lane_init(struct storm_view *view);
/* Like storm_io_submit, for a write, zero or discard. */
void lane_write(struct storm_view *view, struct storm_io *io,
                storm_done_fn *done, void *context);
/* Starts whatever is due. */
void lane_advance(struct storm_view *view);
/* Whether all that has been written is in the view, and has been told. */
bool lane_is_settled(const struct storm_view *view);
