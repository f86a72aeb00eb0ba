/* A set of numbers, as a bitmap that takes memory only where it has some. One
 * that is all zeroes is empty. */
#pragma once

#include "store/base.h"

#define WORD_BITS 64

struct bits {
    struct chunk **chunks;
    size_t chunk_count, chunks_held;
    uint64_t count; /* Of the numbers in it. */
};

bool bits_has(const struct bits *bits, uint64_t number);
/* Returns whether that was a change. */
bool bits_put(struct bits *bits, uint64_t number, bool value);
void bits_fill(struct bits *bits, uint64_t from, uint64_t to, bool value);
/* The first number from `from` for which bits_has gives value, or else `to`. */
uint64_t bits_find(const struct bits *bits, uint64_t from, uint64_t to,
                   bool value);
/* The first number from `from` that starts a gap of this length, which is from
 * 1 to WORD_BITS. */
uint64_t bits_find_gap(const struct bits *bits, uint64_t from, unsigned length);

/* Word i has the numbers from i * WORD_BITS, lowest bit first. */
uint64_t bits_word(const struct bits *bits, uint64_t index);
void bits_put_word(struct bits *bits, uint64_t index, uint64_t word);

size_t bits_memory(const struct bits *bits);
void bits_clear(struct bits *bits);
