/* Linux's older asynchronous I/O, as libaio uses it. */
#pragma once

#include "call.h"

bool aio_enter_submit(struct tap *tap, const struct call *call);
void aio_leave_getevents(struct tap *tap, const struct call *call);
