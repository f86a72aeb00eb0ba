/* Legs that options give as URL[#NAME], for services that know them by name. */
#pragma once

#include <storm/service.h>

#define LEG_NAME_SIZE 256

int leg_name_check(const char *name, struct storm_error *error);
/* In create. Adds the leg. Without a name of its own, its URL is its name. */
int named_leg_add(struct storm_stage *stage, const char *text,
                  const char **name, struct storm_disk **leg,
                  struct storm_error *error);
/* Fails if two legs have one URL, or one name. */
int named_legs_differ(const char *name, const struct storm_disk *leg,
                      const char *other_name, const struct storm_disk *other,
                      struct storm_error *error);
