/* Changes to a header in memory that cryptsetup cannot be asked for. */
#pragma once

#include "header.h"

/* Rebuilds the bad copy from the good one. bytes holds them both. */
void luks_header_mend(const struct luks_header *header, uint8_t *bytes);
/* Rewrites the mended copies in bytes so that they have this slot alone, which
 * must hold the key. It loses its priority, so that cryptsetup tries it. */
void luks_header_isolate(const struct luks_header *header, uint8_t *bytes,
                         unsigned slot);
