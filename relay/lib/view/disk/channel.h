/* Lets libext2fs read a file system through the stack, as of its last commit.
 */
#pragma once

#include <sys/types.h>

#include <ext2fs/ext2fs.h>

#include "view/disk/stock.h"

/* Worker. Reads the superblock and the group descriptors. Afterwards *ext
 * answers from memory, and can read no more. */
int channel_open(struct stock *stock, ext2_filsys *ext,
                 struct storm_error *error);
