/* Reads. One is answered only when the pool vouches that no other relay had the
 * store when it began: the log and the cache would not show that. */
#pragma once

#include "request.h"

struct request *read_new(struct store_volume *volume, struct storm_io *io);
void read_start(struct request *request);
/* Asks again for those in store->unvouched. */
void reads_advance(struct store *store);
