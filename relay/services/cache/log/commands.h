#pragma once

#include "state.h"

/* Ends the pause that a command began, if there is one. */
void commands_resume(void *context);
