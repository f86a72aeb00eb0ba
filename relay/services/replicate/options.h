/* The service's options, and the legs that they name. */
#pragma once

#include "volume.h"

extern const struct storm_option replicate_options[];

/* Fills in the volume's settings, copies and witnesses. No leg is taken yet. */
int options_read(struct volume *volume, struct storm_error *error);
