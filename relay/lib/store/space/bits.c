#include "bits.h"

#define CHUNK_WORDS 256

struct chunk {
    unsigned busy_words; /* Those that are not 0. */
    uint64_t words[CHUNK_WORDS];
};

uint64_t bits_word(const struct bits *bits, uint64_t index)
{
    uint64_t at = index / CHUNK_WORDS;

    if (at >= bits->chunk_count || !bits->chunks[at])
        return 0;
    return bits->chunks[at]->words[index % CHUNK_WORDS];
}

static struct chunk *make_chunk(struct bits *bits, uint64_t at)
{
    while (bits->chunk_count <= at)
        APPEND(bits->chunks, bits->chunk_count, NULL);
    if (!bits->chunks[at]) {
        bits->chunks[at] = NEW(struct chunk);
        bits->chunks_held++;
    }
    return bits->chunks[at];
}

void bits_put_word(struct bits *bits, uint64_t index, uint64_t word)
{
    uint64_t old = bits_word(bits, index);

    if (word == old)
        return;

    struct chunk *chunk = make_chunk(bits, index / CHUNK_WORDS);
    chunk->words[index % CHUNK_WORDS] = word;
    chunk->busy_words += !old - !word;
    bits->count += __builtin_popcountll(word) - __builtin_popcountll(old);
    if (!chunk->busy_words) {
        free(chunk);
        bits->chunks[index / CHUNK_WORDS] = NULL;
        bits->chunks_held--;
    }
}

bool bits_has(const struct bits *bits, uint64_t number)
{
    return bits_word(bits, number / WORD_BITS) >> number % WORD_BITS & 1;
}

bool bits_put(struct bits *bits, uint64_t number, bool value)
{
    uint64_t word = bits_word(bits, number / WORD_BITS);
    uint64_t bit = UINT64_C(1) << number % WORD_BITS;

    if (!!(word & bit) == value)
        return false;
    bits_put_word(bits, number / WORD_BITS, word ^ bit);
    return true;
}

void bits_fill(struct bits *bits, uint64_t from, uint64_t to, bool value)
{
    while (from < to) {
        uint64_t index = from / WORD_BITS, word = bits_word(bits, index);
        unsigned count = MIN(to - from, WORD_BITS - from % WORD_BITS);
        uint64_t mask = UINT64_MAX >> (WORD_BITS - count) << from % WORD_BITS;

        bits_put_word(bits, index, value ? word | mask : word & ~mask);
        from += count;
    }
}

uint64_t bits_find(const struct bits *bits, uint64_t from, uint64_t to,
                   bool value)
{
    while (from < to) {
        uint64_t word = bits_word(bits, from / WORD_BITS);
        uint64_t hits = (value ? word : ~word) >> from % WORD_BITS;

        if (hits)
            return MIN(from + __builtin_ctzll(hits), to);
        from += WORD_BITS - from % WORD_BITS;
    }
    return to;
}

uint64_t bits_find_gap(const struct bits *bits, uint64_t from, unsigned length)
{
    for (;; from += WORD_BITS - from % WORD_BITS) {
        uint64_t index = from / WORD_BITS, word = bits_word(bits, index);

        if (word == UINT64_MAX)
            continue;

        /* A bit stays for each number that starts a gap of `found`. */
        unsigned __int128 starts = ~(
            (unsigned __int128)bits_word(bits, index + 1) << WORD_BITS | word);
        for (unsigned found = 1; found < length; found *= 2)
            starts &= starts >> MIN(found, length - found);

        uint64_t hits = (uint64_t)starts >> from % WORD_BITS;
        if (hits)
            return from + __builtin_ctzll(hits);
    }
}

size_t bits_memory(const struct bits *bits)
{
    return bits->chunk_count * sizeof *bits->chunks +
           bits->chunks_held * sizeof(struct chunk);
}

void bits_clear(struct bits *bits)
{
    for (size_t i = 0; i < bits->chunk_count; i++)
        free(bits->chunks[i]);
    free(bits->chunks);
    *bits = (struct bits){0};
}
