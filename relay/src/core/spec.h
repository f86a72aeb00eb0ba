/* A service as the user writes it: NAME[,KEY=VALUE]... */
#pragma once

#include <storm/service.h>

#define SPEC_MAX_SETTINGS 1024

struct setting {
    const char *key, *value;
};

struct spec {
    char *name; /* The start of one buffer that holds all the strings. */
    struct setting *settings;
    size_t count;
};

/* Call spec_free whether or not this succeeds. */
int spec_parse(struct spec *spec, const char *text, struct storm_error *error);
/* Adds a setting, unless the key has one. The texts are borrowed. */
void spec_default(struct spec *spec, const char *key, const char *value);
void spec_free(struct spec *spec);

/* Checks the settings against what a service declares. */
int spec_check(const struct spec *spec, const struct storm_option *options,
               struct storm_error *error);
/* As storm_stage_option. */
const char *spec_value(const struct spec *spec,
                       const struct storm_option *options, const char *key,
                       size_t index);
