/* Finding a service, and bringing its declaration up to date. */
#pragma once

#include <storm/service.h>

/* Finds a service among builtins (which ends with NULL) or, for a name with a
 * slash, in that shared object. What it leaves out is filled in, so that ops
 * and traits are complete and options is not NULL. Once a plugin is loaded,
 * standard output goes to the log.
 *
 * Call service_free whether or not this succeeds. */
int service_load(struct storm_service *service, const char *name,
                 const struct storm_service *const *builtins,
                 struct storm_error *error);
void service_free(struct storm_service *service);

/* name is as for service_load. */
bool service_is_plugin(const char *name);
bool service_can_be_passive(const struct storm_service *service);
/* Whether it is known to keep a format or to transform. That a plugin on the
 * first header might transform is no ground for erasing a volume. */
bool service_owns_data(const struct storm_service *service);
/* Whether each byte is known to have the same offset above and below it. */
bool service_keeps_places(const struct storm_service *service);
/* Whether it grows with the disk below, though it has no resize. */
bool service_follows_growth(const struct storm_service *service);
