/* Has every copy do a write, a discard or a flush. */
#pragma once

#include "volume.h"

void writes_submit(struct volume *volume, struct storm_io *io);
/* Starts a flush of the service's own, if one is wanted. */
void writes_advance(struct volume *volume);
