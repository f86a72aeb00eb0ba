#pragma once

#include <storm/service.h>

/* Prints what a plugin declares, as one line of JSON. builtins is as for
 * service_load: their names are not for plugins. */
int describe_plugin(const char *path,
                    const struct storm_service *const *builtins,
                    struct storm_error *error);
