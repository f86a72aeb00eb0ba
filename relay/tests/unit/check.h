#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Unlike assert, this holds in every build. */
#define CHECK(condition)                                                       \
    do {                                                                       \
        if (!(condition)) {                                                    \
            fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition);    \
            exit(1);                                                           \
        }                                                                      \
    } while (0)

#define CHECK_TEXT(actual, expected) CHECK(!strcmp(actual, expected))

/* The seed is the C library's default, so every run is the same. */
static inline size_t random_below(size_t limit)
{
    return random() % limit;
}
