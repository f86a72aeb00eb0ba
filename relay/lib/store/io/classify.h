/* STORM_CLASSIFY: a late class follows the map to the places of its blocks. */
#pragma once

#include "request.h"

/* It ends at once. */
void classify_start(struct request *request);
