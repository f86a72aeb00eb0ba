/* Decides which of the waiting writes go into the next batch. */
#pragma once

#include "request.h"

/* For a request whose pieces are ready. It is sifted, and then waits. */
void admission_add(struct request *request);
/* Sends all that may go now, and fails what never will. */
void admission_advance(struct store *store);
