/* Globs over paths. Matching takes time in proportion to the length of the glob
 * times that of the path, at worst. */
#pragma once

#include <storm/service.h>

#define GLOB_MAX_SIZE 1024

struct glob {
    char *text;             /* As it was written. */
    uint32_t *code;         /* What the names are compiled to. */
    const uint32_t **names; /* One for each component; NULL stands for "**". */
    size_t count;
};

int glob_compile(struct glob *glob, const char *text,
                 struct storm_error *error);
void glob_free(struct glob *glob);

/* Whether it matches the path, or a directory above it. */
bool glob_covers(const struct glob *glob, const char *path);
/* Whether one of its components, other than "**", matches the directory on the
 * way to what it covers. */
bool glob_passes(const struct glob *glob, const char *directory);
/* Whether moving a directory may change what it covers beneath. */
bool glob_tells_apart(const struct glob *glob, const char *directory,
                      const char *other);
