/* The argument of a command, taken apart. */
#pragma once

#include "store/store.h"

#define MAX_WORDS 3

/* Those that are not given are empty. */
struct words {
    char at[MAX_WORDS][STORE_NAME_SIZE];
};

/* Sees that they fit a usage such as "NAME [VOLUME]". */
int steward_split(struct words *words, const char *argument, const char *action,
                  const char *usage, struct storm_error *error);
/* Reads a whole number, which may end in K, M, G or T. */
int steward_number(const char *word, uint64_t *number,
                   struct storm_error *error);
