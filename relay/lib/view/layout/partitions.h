/* Reads MBR and GPT partition tables, and numbers partitions as Linux does. */
#pragma once

#include "survey.h"

/* Adds an area for each partition, if the volume has a table that counts in
 * sectors of this size. Returns whether it has. */
bool read_partitions(struct survey *survey, uint32_t sector_size);
