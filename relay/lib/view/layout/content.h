/* Tells what an area holds. */
#pragma once

#include "survey.h"

/* Sets the content of a mapped area. Returns whether it has a signature. */
bool identify_content(struct survey *survey, struct layout_area *area);
