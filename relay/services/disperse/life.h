/* Formatting, opening and erasing the store. */
#pragma once

#include "service.h"

void disperse_assemble(void *self);
/* Takes the requests of --erase, when the store is no more, or soon will be. */
void disperse_submit_to_erase(struct disperse *disperse, struct storm_io *io);
