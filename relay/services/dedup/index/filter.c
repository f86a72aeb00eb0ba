#include "filter.h"

#define MOST_PROBES 6

void filter_init(struct filter *filter, uint64_t bytes, uint64_t keys)
{
    /* The bits for each key from which one more probe does better. */
    static const unsigned steps[MOST_PROBES - 1] = {2, 4, 7, 11, 16};

    *filter =
        (struct filter){.bytes = bytes - bytes % sizeof(uint64_t), .probes = 1};
    if (filter->bytes)
        filter->words = zeroed(filter->bytes);
    while (filter->probes < MOST_PROBES &&
           8 * bytes > steps[filter->probes - 1] * keys)
        filter->probes++;
}

/* A key's high bits choose the word, and its low bits the bits in it. */
static uint64_t *word_of(const struct filter *filter, uint64_t key)
{
    return &filter->words[key_share(key, filter->bytes / sizeof(uint64_t))];
}

static uint64_t bits_of(const struct filter *filter, uint64_t key)
{
    uint64_t bits = 0;

    for (unsigned i = 0; i < filter->probes; i++, key /= 64)
        bits |= UINT64_C(1) << key % 64;
    return bits;
}

void filter_add(struct filter *filter, uint64_t key)
{
    if (filter->words)
        *word_of(filter, key) |= bits_of(filter, key);
}

bool filter_passes(const struct filter *filter, uint64_t key)
{
    return !filter->words || !(bits_of(filter, key) & ~*word_of(filter, key));
}

void filter_prefetch(const struct filter *filter, uint64_t key)
{
    if (filter->words)
        __builtin_prefetch(word_of(filter, key));
}

void filter_clear(struct filter *filter)
{
    free(filter->words);
    *filter = (struct filter){0};
}
