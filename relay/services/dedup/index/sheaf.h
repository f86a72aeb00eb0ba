/* Hints that are on their way into a run. One that is all zeroes is empty. */
#pragma once

#include "hint.h"

#define SHEAF_BYTES_PER_HINT (sizeof(struct hint) + 2 * sizeof(uint32_t))

struct sheaf {
    VECTOR(struct hint) hints; /* Oldest first. */

    /* A chain for each bucket, newest first: a hint's number plus 1, or 0. */
    uint32_t *heads;
    VECTOR(uint32_t) links;
    size_t buckets;
};

/* expected is how many hints it will have, roughly. */
void sheaf_add(struct sheaf *sheaf, struct hint hint, size_t expected);
/* The key's newest address, or 0. */
uint64_t sheaf_find(const struct sheaf *sheaf, uint64_t key);
/* The newest hint of each key, by rising key, in an array to free. */
struct hint *sheaf_sorted(const struct sheaf *sheaf, size_t *count);
/* If this is its key's newest hint, its address becomes 0. Returns whether. */
bool sheaf_blank(struct sheaf *sheaf, struct hint hint);
void sheaf_clear(struct sheaf *sheaf);
