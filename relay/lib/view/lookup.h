/* A hash table from numbers to numbers or pointers. One that is all zeroes is
 * empty. A value of 0 stands for no entry.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct lookup_entry {
    uint64_t key, value;
};

struct lookup {
    struct lookup_entry *at; /* Has vacant entries, whose value is 0. */
    size_t count;            /* Of at: a power of two. */
    size_t used;
};

uint64_t lookup_get(const struct lookup *lookup, uint64_t key);
/* Returns the value that it replaces. Setting 0 removes the entry. */
uint64_t lookup_set(struct lookup *lookup, uint64_t key, uint64_t value);
void lookup_clear(struct lookup *lookup);

/* A hash that the guest cannot foresee, never 0. length is a multiple of 16. */
uint32_t lookup_fingerprint(const void *data, size_t length);

static inline void *lookup_pointer(const struct lookup *lookup, uint64_t key)
{
    return (void *)(uintptr_t)lookup_get(lookup, key);
}
