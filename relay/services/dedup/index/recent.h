/* The hints that were used last, in a table of a fixed size. */
#pragma once

#include "hint.h"

struct recent {
    struct hint *hints;
    uint64_t capacity;
};

void recent_init(struct recent *recent, uint64_t bytes);
/* Replaces the key's hint, or else the oldest of a few others. */
void recent_put(struct recent *recent, struct hint hint);
/* The key's address, or 0. */
uint64_t recent_find(const struct recent *recent, uint64_t key);
void recent_prefetch(const struct recent *recent, uint64_t key);
void recent_clear(struct recent *recent);
