/* The first reading of a file system. */
#pragma once

#include "view/filesystem.h"

/* Worker. Builds its model in at most room bytes, or sets its failure. */
void index_filesystem(struct filesystem *fs, size_t room);

/* Milliseconds, on any thread. */
uint64_t index_clock(void);
