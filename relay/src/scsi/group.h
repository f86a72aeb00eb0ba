/* A class and its hints as the GROUP NUMBER of a command that reads or writes,
 * which is how one relay tells another. STORM_UNCACHED is its DPO bit. */
#pragma once

#include <storm/service.h>

/* cdb has ten bytes or more. */
void group_put(uint8_t *cdb, const struct storm_io *io);
/* A command of six bytes has no room for any of this. */
void group_get(const uint8_t *cdb, struct storm_io *io);
