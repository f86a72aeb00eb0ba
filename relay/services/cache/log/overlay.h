/* Reads of the volume, with what the log holds laid over the disk below. */
#pragma once

#include "state.h"

void overlay_read(struct log *log, struct storm_io *io);
/* The ring is needed from this position on: the tail, or what a read is at. */
uint64_t overlay_oldest(const struct log *log);
