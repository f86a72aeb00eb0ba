/* Reads the layout again, and indexes the file systems that are new or stale,
 * while the volume is in use.
 *
 * Writes wait for a scan, so that nothing is missed. If it takes long, they go
 * on unseen, and afterwards the view catches up with the metadata among them.
 */
#pragma once

#include "view/state.h"

/* Sets view->scan until it is over. Calls moved whenever writes that waited may
 * go on, and at the end. */
void scan_start(struct storm_view *view, storm_callback_fn *moved);
bool scan_holds_writes(const struct scan *scan);
/* No write is below any more. */
void scan_drained(struct scan *scan);

/* Tells the gaps of a volume's first scan. */
void scan_tell_first(struct storm_view *view);
