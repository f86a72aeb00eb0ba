/* The rules for what a service says of itself. It comes from a tenant's code,
 * and ends up in StorM's database and on people's terminals. */
#pragma once

#include <storm/service.h>

#define DECLARATION_MAX_OPTIONS 64

int declaration_check(const struct storm_service *service,
                      struct storm_error *error);
