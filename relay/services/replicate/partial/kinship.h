/* Holds the original against a copy, by what they contain. Each file system of
 * the copy must be on the original too, and no older there. */
#pragma once

#include "state.h"

struct kinship {
    /* Has a code if one could not be read. Then nothing else is known. */
    struct storm_error failure;
    /* Has a code if the original is not what the copy was made from. */
    struct storm_error doubt;
    bool original_is_blank;
    bool copy_has_filesystem;
    bool copy_lacks_filesystem; /* One that the original has. */
};

typedef void kinship_fn(void *context, struct partial_copy *copy,
                        const struct kinship *kinship);

/* The leg of a copy that takes too long is reset. */
void kinship_test(struct partial_copy *copy, kinship_fn *done, void *context);
