/* Getting the use of the path that file= names. */
#pragma once

#include <storm/service.h>

/* It is what tells a cache's file from one that must not be overwritten. */
#define FILE_MAGIC "StorM cache 1: nothing here outlives the relay.\n"

/* Worker. Returns the descriptor of an empty file, which is locked. An error
 * for which is_disk_fault holds is the disk's, and any other the user's. */
int claim_file(const struct storm_stage *stage, const char *path,
               struct storm_error *error);
bool is_disk_fault(int code);
bool is_disk_full(int code);
