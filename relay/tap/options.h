#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MAX_REPEATS 16
/* The kernel keeps this much of a program's name, with a NUL. */
#define PROGRAM_NAME_ROOM 16

struct texts {
    const char *items[MAX_REPEATS];
    size_t count;
};

struct options {
    const char *socket;
    struct texts prefixes; /* The paths, or else the volumes. */
    struct texts volumes, roots, copiers, encrypters;
    uint32_t root_pid; /* Or 0. */
    bool is_partial;   /* They leave some of the volume's data out. */
};

/* Takes words such as "path=/srv", which must outlive the options. Says what is
 * wrong with them. */
bool options_parse(struct options *options, int count, char **words);
bool options_cover_path(const struct options *options, const char *path);
bool texts_name_program(const struct texts *texts, const char *name);
