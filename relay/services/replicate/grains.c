#include "grains.h"

#include <assert.h>
#include <stdlib.h>

#include "base.h"

#define LEAST_SHIFT 12
#define MOST_GRAINS (UINT64_C(8) * MIB)
#define NONE UINT64_MAX

/* How many grains it takes to reach offset. */
static uint64_t grains_to(const struct grains *set, uint64_t offset)
{
    return howmany(offset, UINT64_C(1) << set->shift);
}

static uint64_t word_count(const struct grains *set)
{
    return howmany(grains_to(set, set->size), 64);
}

static uint64_t *new_words(uint64_t count)
{
    return memset(storm_allocate(count * 8), 0, count * 8);
}

/* The bits of a word from this one up. */
static uint64_t from_bit(uint64_t bit)
{
    return UINT64_MAX << bit % 64;
}

static void put_word(struct grains *set, uint64_t word, uint64_t value)
{
    uint64_t mark = UINT64_C(1) << word % 64;

    set->count += __builtin_popcountll(value);
    set->count -= __builtin_popcountll(set->bits[word]);
    set->bits[word] = value;
    if (value)
        set->summary[word / 64] |= mark;
    else
        set->summary[word / 64] &= ~mark;
}

static void put_grains(struct grains *set, uint64_t first, uint64_t end,
                       bool is_in)
{
    for (uint64_t at = first; at < end; at = (at | 63) + 1) {
        uint64_t word = at / 64, mask = from_bit(at);

        if (end / 64 == word)
            mask &= ~from_bit(end);
        put_word(set, word,
                 is_in ? set->bits[word] | mask : set->bits[word] & ~mask);
    }
}

/* The first word from this one up, and before end, that is not 0. */
static uint64_t next_word(const struct grains *set, uint64_t word, uint64_t end)
{
    for (; word < end; word = (word | 63) + 1) {
        uint64_t marks = set->summary[word / 64] & from_bit(word);

        if (marks) {
            word = word / 64 * 64 + __builtin_ctzll(marks);
            return word < end ? word : NONE;
        }
    }
    return NONE;
}

#define EACH_WORD(word, set)                                                   \
    for (uint64_t word = 0;                                                    \
         (set)->count &&                                                       \
         (word = next_word(set, word, word_count(set))) != NONE;               \
         word++)

/* The first grain of the set from first up, and before end. */
static uint64_t next_in(const struct grains *set, uint64_t first, uint64_t end)
{
    if (!set->count || first >= end)
        return NONE;

    uint64_t word = first / 64, bits = set->bits[word] & from_bit(first);
    if (!bits) {
        word = next_word(set, word + 1, howmany(end, 64));
        if (word == NONE)
            return NONE;
        bits = set->bits[word];
    }
    first = word * 64 + __builtin_ctzll(bits);
    return first < end ? first : NONE;
}

/* The first grain from first up that is not in the set, or else end. */
static uint64_t next_out(const struct grains *set, uint64_t first, uint64_t end)
{
    for (; first < end; first = (first | 63) + 1) {
        uint64_t gaps = ~set->bits[first / 64] & from_bit(first);

        if (gaps)
            return MIN(first / 64 * 64 + __builtin_ctzll(gaps), end);
    }
    return end;
}

void grains_resize(struct grains *set, uint64_t size)
{
    struct grains old = *set;

    assert(size >= old.size);
    *set = (struct grains){.size = size, .shift = LEAST_SHIFT};
    while (grains_to(set, size) > MOST_GRAINS)
        set->shift++;
    set->bits = new_words(word_count(set));
    set->summary = new_words(howmany(word_count(set), 64));
    EACH_EXTENT(extent, &old)
        grains_add(set, extent.offset, extent.length);
    grains_free(&old);
}

void grains_free(struct grains *set)
{
    free(set->bits);
    free(set->summary);
    *set = (struct grains){0};
}

void grains_add(struct grains *set, uint64_t offset, uint64_t length)
{
    assert(offset + length <= set->size);
    if (length)
        put_grains(set, offset >> set->shift, grains_to(set, offset + length),
                   true);
}

void grains_remove(struct grains *set, uint64_t offset, uint64_t length)
{
    uint64_t end = offset + length;

    assert(end <= set->size);
    if (set->count)
        put_grains(set, grains_to(set, offset),
                   end == set->size ? grains_to(set, end) : end >> set->shift,
                   false);
}

void grains_merge(struct grains *set, const struct grains *other)
{
    assert(set->size == other->size);
    EACH_WORD(word, other)
        put_word(set, word, set->bits[word] | other->bits[word]);
}

void grains_clear(struct grains *set)
{
    EACH_WORD(word, set)
        put_word(set, word, 0);
}

bool grains_touch(const struct grains *set, uint64_t offset, uint64_t length)
{
    uint64_t end = MIN(offset + length, set->size);

    return offset < end &&
           next_in(set, offset >> set->shift, grains_to(set, end)) != NONE;
}

uint64_t grains_bytes(const struct grains *set)
{
    uint64_t bytes = set->count << set->shift;

    if (grains_touch(set, set->size - 1, 1))
        bytes -= (grains_to(set, set->size) << set->shift) - set->size;
    return bytes;
}

struct extent grains_next(const struct grains *set, uint64_t offset,
                          uint64_t limit)
{
    uint64_t end = grains_to(set, set->size);
    uint64_t first =
        offset < set->size ? next_in(set, offset >> set->shift, end) : NONE;

    if (first == NONE)
        return (struct extent){0};
    end = next_out(set, first, MIN(end, first + MAX(limit >> set->shift, 1)));
    offset = first << set->shift;
    return (struct extent){offset, MIN(end << set->shift, set->size) - offset};
}
