/* Serves a read from one trusted copy. */
#pragma once

#include "volume.h"

void reads_submit(struct volume *volume, struct storm_io *io);
