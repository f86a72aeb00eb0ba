/* Finds LVM's logical volumes. */
#pragma once

#include "survey.h"

/* Replaces the areas that are physical volumes with the logical volumes that
 * they hold. Returns how many physical volumes there were. */
size_t read_logical_volumes(struct survey *survey);
