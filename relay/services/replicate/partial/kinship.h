/* Holds the original against a copy, by what they contain. Each file system of
 * the copy must be on the original too, and no older there. */
#pragma once

#include "trail.h"

struct kinship {
    /* Has a code if one could not be read. Then nothing else is known. */
    struct storm_error failure;
    /* Has a code if the copy was not made from the original as that is now. */
    struct storm_error doubt;
    bool original_is_blank;
    bool copy_has_filesystem;
    bool copy_lacks_filesystem; /* One that the original has. */
    bool copy_lacks_mark;
};

struct kinship_case {
    struct storm_disk *original, *copy;
    struct mark mark; /* What one of the copy's blocks should start with. */
    void *context;
    storm_callback_fn *copy_was_read; /* May be NULL. */
    void (*done)(void *context, const struct kinship *kinship);
};

void kinship_test(const struct kinship_case *kinship_case);
/* Why a copy is kept, and what to do about it. Its code is ESTALE. */
struct storm_error kinship_plea(const struct kinship *kinship);
