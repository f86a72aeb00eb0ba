#pragma once

#include <storm/service.h>

/* Finds a service among builtins (which ends with NULL) or, for a name with a
 * slash, in that shared object. Fields newer than the plugin are zero. */
int service_load(struct storm_service *service, const char *name,
                 const struct storm_service *const *builtins,
                 struct storm_error *error);
