#include "recent.h"

/* A key has one set of so many hints, newest first: one line of the cache. */
#define WAYS 4
#define SET_BYTES (WAYS * sizeof(struct hint))

void recent_init(struct recent *recent, uint64_t bytes)
{
    uint64_t sets = MAX(bytes / SET_BYTES, 1);

    recent->capacity = sets * WAYS;
    recent->hints = aligned_alloc(SET_BYTES, sets * SET_BYTES);
    if (!recent->hints)
        abort();
    memset(recent->hints, 0, sets * SET_BYTES);
}

static struct hint *set_of(const struct recent *recent, uint64_t key)
{
    return recent->hints + WAYS * key_share(key, recent->capacity / WAYS);
}

/* The last way, if no other has the key. */
static unsigned way_of(const struct hint *set, uint64_t key)
{
    unsigned way = 0;

    while (way < WAYS - 1 && set[way].key != key)
        way++;
    return way;
}

void recent_put(struct recent *recent, struct hint hint)
{
    struct hint *set = set_of(recent, hint.key);

    for (unsigned way = way_of(set, hint.key); way > 0; way--)
        set[way] = set[way - 1];
    set[0] = hint;
}

uint64_t recent_find(const struct recent *recent, uint64_t key)
{
    const struct hint *set = set_of(recent, key);
    const struct hint *hint = &set[way_of(set, key)];

    return hint->key == key ? hint->address : 0;
}

void recent_prefetch(const struct recent *recent, uint64_t key)
{
    __builtin_prefetch(set_of(recent, key));
}

void recent_clear(struct recent *recent)
{
    free(recent->hints);
    *recent = (struct recent){0};
}
