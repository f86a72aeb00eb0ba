/* Turns a write, zero or discard into pieces: whole blocks, and runs of holes.
 */
#pragma once

#include "request.h"

struct request *write_new(struct store_volume *volume, struct storm_io *io);
void write_start(struct request *request);

/* What the range lock calls a volume's block. */
static inline uint64_t range_key(unsigned volume, uint64_t block)
{
    return volume * MAX_BLOCKS + block;
}
