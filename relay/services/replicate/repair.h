/* Rebuilds and reconciles in the background, at the rate that is allowed. */
#pragma once

#include "volume.h"

void repair_advance(struct volume *volume);
