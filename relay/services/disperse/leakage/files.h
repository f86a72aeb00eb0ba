/* Which members each file of a volume lies on. */
#pragma once

#include "odds.h"
#include "view/census.h"

struct file_map {
    /* The caller fills in these. The disk's bytes lie shift further on in the
     * store. */
    uint32_t block_size;
    uint64_t shift;

    VECTOR(struct mapped_file) files;
    VECTOR(struct file_run) runs;
    size_t next_run;
};

/* Worker. Learns the files of a disk, and which blocks they have. */
void file_map_read(struct file_map *map, struct storm_disk *disk,
                   const atomic_bool *cancelled, struct coverage *coverage);
/* Then, for each stored block, in order. */
void file_map_place(struct file_map *map, uint64_t block, unsigned slot);
/* Then this adds them to the heaps, or by their sizes alone if they were not
 * placed. Returns how many were left out, for having no block. */
uint64_t file_map_count(const struct file_map *map, bool was_placed,
                        struct spread *spread);
void file_map_clear(struct file_map *map);
