#include "sheaf.h"

void sheaf_add(struct sheaf *sheaf, struct hint hint, size_t expected)
{
    if (!sheaf->heads) {
        sheaf->buckets = expected;
        sheaf->heads = zeroed(expected * sizeof *sheaf->heads);
    }

    uint32_t *head = &sheaf->heads[key_share(hint.key, sheaf->buckets)];
    PUSH(sheaf->links, *head);
    *head = PUSH(sheaf->hints, hint) + 1;
}

static struct hint *newest(const struct sheaf *sheaf, uint64_t key)
{
    uint32_t at =
        sheaf->heads ? sheaf->heads[key_share(key, sheaf->buckets)] : 0;

    while (at && sheaf->hints.at[at - 1].key != key)
        at = sheaf->links.at[at - 1];
    return at ? &sheaf->hints.at[at - 1] : NULL;
}

uint64_t sheaf_find(const struct sheaf *sheaf, uint64_t key)
{
    const struct hint *hint = newest(sheaf, key);

    return hint ? hint->address : 0;
}

bool sheaf_blank(struct sheaf *sheaf, struct hint hint)
{
    struct hint *held = newest(sheaf, hint.key);

    if (!held || !held->address || held->address != hint.address)
        return false;
    held->address = 0;
    return true;
}

/* Returns whether the key was not there yet. */
static bool insert(struct hint *sorted, size_t count, struct hint hint)
{
    size_t at = count;

    while (at && sorted[at - 1].key > hint.key)
        at--;
    if (at && sorted[at - 1].key == hint.key)
        return false;
    for (; count > at; count--)
        sorted[count] = sorted[count - 1];
    sorted[at] = hint;
    return true;
}

/* The buckets are in order already, so a hint moves only within its own. */
struct hint *sheaf_sorted(const struct sheaf *sheaf, size_t *count)
{
    struct hint *sorted = storm_allocate(BYTES(sheaf->hints) + 1);

    *count = 0;
    for (size_t bucket = 0; bucket < sheaf->buckets; bucket++)
        for (uint32_t at = sheaf->heads[bucket]; at;
             at = sheaf->links.at[at - 1])
            *count += insert(sorted, *count, sheaf->hints.at[at - 1]);
    return sorted;
}

void sheaf_clear(struct sheaf *sheaf)
{
    CLEAR(sheaf->hints);
    CLEAR(sheaf->links);
    free(sheaf->heads);
    *sheaf = (struct sheaf){0};
}
