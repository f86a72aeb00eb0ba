#include "sums.h"

#include <sys/random.h>

#include "tap/table.h"

/* Only a checksum that is there very often makes a chain longer. The few others
 * that share its chain are then missed. */
#define MAX_STEPS 32

struct sum_entry {
    uint64_t sum;
    uint64_t older; /* The serial number of the next in its chain, or 0. */
    struct note note;
};

void sums_init(struct sums *sums, unsigned bits)
{
    size_t count = (size_t)1 << bits;

    *sums = (struct sums){.bits = bits};
    sums->entries =
        new_huge_table(count * (sizeof *sums->entries + sizeof *sums->chains));
    if (!sums->entries ||
        getrandom(&sums->multiplier, sizeof sums->multiplier, 0) < 0)
        abort();
    sums->chains = (uint64_t *)&sums->entries[count];
    sums->multiplier |= 1;
}

void sums_free(struct sums *sums)
{
    free(sums->entries);
}

/* Mixed twice, or checksums in steps could still crowd a few chains. */
static uint64_t *chain_of(const struct sums *sums, uint64_t sum)
{
    uint64_t hash = sum * sums->multiplier;

    hash = (hash ^ hash >> 32) * UINT64_C(0x9e3779b97f4a7c15);
    return &sums->chains[hash >> (64 - sums->bits)];
}

void sums_prefetch(const struct sums *sums, uint64_t sum)
{
    __builtin_prefetch(chain_of(sums, sum));
}

/* NULL if another has taken its place, which is how a chain ends. */
static struct sum_entry *entry_at(const struct sums *sums, uint64_t serial)
{
    if (!serial || (sums->latest - serial) >> sums->bits)
        return NULL;
    return &sums->entries[serial & ((1u << sums->bits) - 1)];
}

void sums_add(struct sums *sums, uint64_t sum, struct note note)
{
    uint64_t *chain = chain_of(sums, sum);

    *entry_at(sums, ++sums->latest) = (struct sum_entry){sum, *chain, note};
    *chain = sums->latest;
}

/* The link that leads to the checksum, or NULL. */
static uint64_t *link_to(struct sums *sums, uint64_t sum)
{
    uint64_t *link = chain_of(sums, sum);
    struct sum_entry *entry;

    for (int i = 0; i < MAX_STEPS && (entry = entry_at(sums, *link)); i++) {
        if (entry->sum == sum)
            return link;
        link = &entry->older;
    }
    return NULL;
}

bool sums_find(struct sums *sums, uint64_t sum, struct note *note)
{
    uint64_t *link = link_to(sums, sum);

    if (link)
        *note = entry_at(sums, *link)->note;
    return link;
}

bool sums_take(struct sums *sums, uint64_t sum, struct note *note)
{
    uint64_t *link = link_to(sums, sum);

    if (!link)
        return false;

    const struct sum_entry *entry = entry_at(sums, *link);

    *note = entry->note;
    *link = entry->older;
    return true;
}
