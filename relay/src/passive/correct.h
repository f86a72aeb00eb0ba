/* Making what the storage says of itself true of the export: no other LUN, no
 * command that the relay would refuse, and the size that the services have. */
#pragma once

#include "passive/policy.h"

/* All that is corrected lies within so many bytes, which any PDU can hold. */
#define DESCRIPTION_SIZE 512

/* data is the start of a reply, cut short anywhere. A capacity that has grown
 * makes the stack follow. */
int correct_description(const struct export *export,
                        enum description description, uint8_t *data,
                        uint32_t length, struct storm_error *error);

/* Puts another sense in the place of the one that data holds. */
void correct_sense(uint8_t *data, uint32_t length, uint32_t sense);
