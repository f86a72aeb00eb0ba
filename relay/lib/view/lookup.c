#include "view/lookup.h"

#include <sys/random.h>

#include "view/vector.h"

#define FIRST_COUNT 16

/* The guest chooses the keys, so it must not know where they land. */
static uint64_t salt;

__attribute__((constructor)) static void choose_salt(void)
{
    if (getentropy(&salt, sizeof salt) < 0)
        abort();
}

static size_t home(const struct lookup *lookup, uint64_t key)
{
    uint64_t hash = (key ^ salt) * 0x9e3779b97f4a7c15;

    hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93;
    return (hash ^ hash >> 32) & (lookup->count - 1);
}

uint32_t lookup_fingerprint(const void *data, size_t length)
{
    uint64_t hash = ~salt * 0x9e3779b97f4a7c15, words[2];

    for (size_t at = 0; at < length; at += sizeof words) {
        memcpy(words, (const uint8_t *)data + at, sizeof words);

        __uint128_t product =
            (__uint128_t)(hash ^ words[0]) * (salt ^ words[1]);

        hash = product ^ product >> 64;
    }
    return (uint32_t)(hash ^ hash >> 32) ?: 1;
}

/* The entry of a key, or the vacant one that it would take. */
static struct lookup_entry *find(const struct lookup *lookup, uint64_t key)
{
    size_t i = home(lookup, key);

    while (lookup->at[i].value && lookup->at[i].key != key)
        i = (i + 1) & (lookup->count - 1);
    return &lookup->at[i];
}

static void grow(struct lookup *lookup)
{
    struct lookup old = *lookup;

    lookup->count = MAX(2 * old.count, FIRST_COUNT);
    lookup->at = zeroed(BYTES(*lookup));
    EACH(entry, old)
        if (entry->value)
            *find(lookup, entry->key) = *entry;
    free(old.at);
}

/* Later entries move up, so that no search ends at the hole. */
static void vacate(struct lookup *lookup, size_t hole)
{
    size_t mask = lookup->count - 1;

    for (size_t i = (hole + 1) & mask; lookup->at[i].value;
         i = (i + 1) & mask) {
        size_t strayed = (i - home(lookup, lookup->at[i].key)) & mask;

        if (strayed >= ((i - hole) & mask)) {
            lookup->at[hole] = lookup->at[i];
            hole = i;
        }
    }
    lookup->at[hole].value = 0;
    lookup->used--;
}

uint64_t lookup_get(const struct lookup *lookup, uint64_t key)
{
    return lookup->used ? find(lookup, key)->value : 0;
}

uint64_t lookup_set(struct lookup *lookup, uint64_t key, uint64_t value)
{
    if (!value && !lookup->used)
        return 0;
    if (value && 3 * lookup->used >= 2 * lookup->count)
        grow(lookup);

    struct lookup_entry *entry = find(lookup, key);
    uint64_t old = entry->value;

    if (value) {
        *entry = (struct lookup_entry){key, value};
        lookup->used += !old;
    } else if (old) {
        vacate(lookup, entry - lookup->at);
    }
    return old;
}

void lookup_clear(struct lookup *lookup)
{
    free(lookup->at);
    *lookup = (struct lookup){0};
}
