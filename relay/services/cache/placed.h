/* The cache's side of shelf.h, for a store below. */
#pragma once

#include "service.h"

extern const struct shelf_calls placed_calls;
