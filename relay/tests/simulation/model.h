/* What a read may return, from any disk with a volatile cache.
 *
 * Each sector has a history of versions. A read must give one that had begun
 * when the read ended, and that no other had replaced when it began. A version
 * replaces those that ended before it began, once it is acknowledged or has
 * been read. One that failed replaces nothing, but cannot take effect later.
 *
 * Times are ticks of the world.
 */
#pragma once

#include "storage.h"

/* Whether faults excuse the loss of something that was not flushed. It was sent
 * at written, and relied on from promised: then too, or when it was read. */
typedef bool excuse_fn(uint64_t written, uint64_t promised);

/* For a volume that can grow up to room. A new part may hold anything. */
void model_init(uint64_t size, uint64_t room, excuse_fn *excuse);
/* A sector that was discarded need not read the same each time. */
void model_let_discards_waver(void);
/* Forgets the past: the volume is what this store holds, as far as the volume
 * is known to reach. The store may be larger. */
void model_adopt(const struct storage *store);

/* Checks that the store would be a good volume even if it lost its cache. */
void model_check_durable(const struct storage *store, uint64_t size);

/* Fills a sector with bytes that name it and a version. */
void model_stamp(void *data, size_t sector, uint32_t version);

/* Fills in the data of a write. Returns the tick to give to model_end. */
uint64_t model_begin(const struct storm_io *io);
/* Checks the data of a read. */
void model_end(const struct storm_io *io, uint64_t began, bool has_succeeded);
