/* A header backup that cryptsetup can restore, or use with --header. */
#pragma once

#include "luks.h"

/* Blocks. Replaces the file in one step, with a sparse one that holds only the
 * extents in use. */
int backup_save(const struct luks *luks, const char *path,
                struct storm_error *error);
/* Adds the size and the extents of that file to a report. */
void backup_describe(const struct luks_header *header,
                     struct storm_report *report);
