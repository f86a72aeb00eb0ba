/* Where requests come in (store_submit), and what keeps them moving. */
#pragma once

#include "store/state.h"

void requests_init(struct store *store);
void requests_destroy(struct store *store);
