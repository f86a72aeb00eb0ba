/* A set of places on a volume, kept in memory, with one bit for each grain.
 *
 * A grain is 4 KiB, or as much more as keeps a set within 1 MiB of memory. So
 * sets of one size have one grain. The last grain may be short. Whatever goes
 * through a set takes time for what is in it, not for the size of the volume.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct grains {
    uint64_t size;  /* Of the volume. */
    unsigned shift; /* A grain is 1 << shift bytes. */
    uint64_t count; /* Of the grains in the set. */
    uint64_t *bits;
    uint64_t *summary; /* A bit for each word of bits that is not 0. */
};

struct extent {
    uint64_t offset, length;
};

/* Makes a set, out of all zeroes, or makes one fit a volume that has grown. */
void grains_resize(struct grains *set, uint64_t size);
void grains_free(struct grains *set);

/* Adds each grain that the range touches. */
void grains_add(struct grains *set, uint64_t offset, uint64_t length);
/* Removes each grain that the range covers whole. */
void grains_remove(struct grains *set, uint64_t offset, uint64_t length);
/* The two have one size. */
void grains_merge(struct grains *set, const struct grains *other);
void grains_clear(struct grains *set);

bool grains_touch(const struct grains *set, uint64_t offset, uint64_t length);
uint64_t grains_bytes(const struct grains *set);
/* The first run of grains that ends after offset, from the start of a grain.
 * It is cut at limit bytes, or one grain. Its length is 0 if there is none. */
struct extent grains_next(const struct grains *set, uint64_t offset,
                          uint64_t limit);

#define EACH_EXTENT(extent, set)                                               \
    for (struct extent extent = {0};                                           \
         (extent =                                                             \
              grains_next(set, extent.offset + extent.length, UINT64_MAX))     \
             .length;)
