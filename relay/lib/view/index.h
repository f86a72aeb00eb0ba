/* The first reading of a file system. */
#pragma once

#include "view/filesystem.h"

/* Worker. Builds its model in at most room bytes, or sets its failure. Past
 * the deadline of its device, it is left stale. */
void index_filesystem(struct filesystem *fs, size_t room);
/* Worker. Goes only as far as to open its journal, if it has one. */
int index_journal(struct filesystem *fs, size_t room,
                  struct storm_error *error);
