/* The words on one line of a rule file. */
#pragma once

#include <storm/service.h>

/* Splits a line in place, and leaves out its comment and its quotes. The byte
 * after the line is overwritten. words has room for length / 2 + 2, and ends
 * with NULL. */
int words_split(char *line, size_t length, char **words,
                struct storm_error *error);
