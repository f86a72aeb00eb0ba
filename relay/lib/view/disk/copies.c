#include "view/disk/copies.h"

#include <isa-l/crc.h>

#include "view/journal/transaction.h"
#include "view/vector.h"

uint32_t digest_of(uint32_t seed, const void *data, size_t length)
{
    return crc32_iscsi((unsigned char *)data, length, seed);
}

static void replace(struct copies *copies, uint64_t home,
                    struct journal_copy *copy)
{
    pthread_mutex_lock(&copies->lock);
    free(
        (void *)(uintptr_t)lookup_set(&copies->by_home, home, (uintptr_t)copy));
    pthread_mutex_unlock(&copies->lock);
}

void copies_set(struct copies *copies, uint64_t home,
                const struct journal_copy *copy)
{
    replace(copies, home, duplicate(copy, sizeof *copy));
}

bool copies_find(struct copies *copies, uint64_t home,
                 struct journal_copy *copy)
{
    pthread_mutex_lock(&copies->lock);

    const struct journal_copy *found = lookup_pointer(&copies->by_home, home);

    if (found)
        *copy = *found;
    pthread_mutex_unlock(&copies->lock);
    return found != NULL;
}

void copies_drop(struct copies *copies, uint64_t home)
{
    replace(copies, home, NULL);
}

bool copies_checkpoint(struct copies *copies, uint64_t home, const void *data,
                       size_t length)
{
    struct journal_copy copy;

    if (!copies_find(copies, home, &copy))
        return false;
    copies_drop(copies, home);
    return data && copy.has_digest && copy.digest == digest_of(0, data, length);
}

void copies_retire(struct copies *copies, const struct journal *journal)
{
    struct lookup kept = {0};

    pthread_mutex_lock(&copies->lock);
    EACH(entry, copies->by_home) {
        struct journal_copy *copy = (void *)(uintptr_t)entry->value;

        if (copy && journal && !journal_retired(journal, copy->sequence))
            lookup_set(&kept, entry->key, entry->value);
        else
            free(copy);
    }
    lookup_clear(&copies->by_home);
    copies->by_home = kept;
    pthread_mutex_unlock(&copies->lock);
}

size_t copies_memory(const struct copies *copies)
{
    return BYTES(copies->by_home) +
           copies->by_home.used * sizeof(struct journal_copy);
}

bool copy_restore(const struct journal_copy *copy, void *data, size_t length)
{
    if (copy->escaped)
        jbd2_unescape(data);
    return !copy->has_digest || copy->digest == digest_of(0, data, length);
}
