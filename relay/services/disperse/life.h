/* Formatting, opening, erasing and closing the store. */
#pragma once

#include "service.h"

void disperse_assemble(void *self);
/* Takes the requests of --erase, when the store is no more, or soon will be. */
void disperse_submit_to_erase(struct disperse *disperse, struct storm_io *io);
void disperse_quiesce(void *self, storm_callback_fn *done, void *context);
