#include "recent.h"

#include <sys/random.h>

#include "../mark.h"

/* Only a checksum that is there very often makes a chain longer. The few others
 * that share its chain are then missed. */
#define MAX_STEPS 32

struct recent_entry {
    uint64_t sum;
    uint64_t older; /* The serial number of the next in its chain, or 0. */
    struct note note;
};

void recent_init(struct recent *recent, unsigned bits)
{
    *recent = (struct recent){
        .entries = new_table(1u << bits, sizeof *recent->entries),
        .chains = new_table(1u << bits, sizeof *recent->chains),
        .bits = bits,
    };
    if (getrandom(&recent->multiplier, sizeof recent->multiplier, 0) < 0)
        abort();
    recent->multiplier |= 1;
}

void recent_free(struct recent *recent)
{
    free(recent->entries);
    free(recent->chains);
}

/* Mixed twice, or checksums in steps could still crowd a few chains. */
static uint64_t *chain_of(const struct recent *recent, uint64_t sum)
{
    uint64_t hash = sum * recent->multiplier;

    hash = (hash ^ hash >> 32) * UINT64_C(0x9e3779b97f4a7c15);
    return &recent->chains[hash >> (64 - recent->bits)];
}

/* NULL if another has taken its place, which is how a chain ends. */
static struct recent_entry *entry_at(const struct recent *recent,
                                     uint64_t serial)
{
    if (!serial || (recent->latest - serial) >> recent->bits)
        return NULL;
    return &recent->entries[serial & ((1u << recent->bits) - 1)];
}

void recent_add(struct recent *recent, uint64_t sum, struct note note)
{
    uint64_t *chain = chain_of(recent, sum);

    *entry_at(recent, ++recent->latest) =
        (struct recent_entry){sum, *chain, note};
    *chain = recent->latest;
}

/* The link that leads to the checksum, or NULL. */
static uint64_t *link_to(struct recent *recent, uint64_t sum)
{
    uint64_t *link = chain_of(recent, sum);
    struct recent_entry *entry;

    for (int i = 0; i < MAX_STEPS && (entry = entry_at(recent, *link)); i++) {
        if (entry->sum == sum)
            return link;
        link = &entry->older;
    }
    return NULL;
}

bool recent_find(struct recent *recent, uint64_t sum, struct note *note)
{
    uint64_t *link = link_to(recent, sum);

    if (link)
        *note = entry_at(recent, *link)->note;
    return link;
}

bool recent_take(struct recent *recent, uint64_t sum, struct note *note)
{
    uint64_t *link = link_to(recent, sum);

    if (!link)
        return false;

    const struct recent_entry *entry = entry_at(recent, *link);

    *note = entry->note;
    *link = entry->older;
    return true;
}
