/* Follows the copies when they grow. */
#pragma once

#include "volume.h"

/* A leg has grown. */
void growth_notice(struct volume *volume);
/* Returns true when the export has just grown. */
bool growth_advance(struct volume *volume);
