/* The blocks whose committed content is still only in the journal.
 *
 * Any thread may call these.
 */
#pragma once

#include <pthread.h>

#include "view/journal/journal.h"
#include "view/lookup.h"

struct journal_copy {
    uint64_t block; /* Where the copy is, in the file system. */
    uint32_t sequence;
    uint32_t digest;
    bool has_digest;
    bool escaped;
};

struct copies {
    pthread_mutex_t lock;
    struct lookup by_home;
};

uint32_t digest_of(uint32_t seed, const void *data, size_t length);

void copies_set(struct copies *copies, uint64_t home,
                const struct journal_copy *copy);
bool copies_find(struct copies *copies, uint64_t home,
                 struct journal_copy *copy);
void copies_drop(struct copies *copies, uint64_t home);
/* Takes a write to a block's home, which ends its copy. True if data, which may
 * be NULL, is just what the copy held. */
bool copies_checkpoint(struct copies *copies, uint64_t home, const void *data,
                       size_t length);
/* Drops those that the journal has retired; with no journal, all. */
void copies_retire(struct copies *copies, const struct journal *journal);
size_t copies_memory(const struct copies *copies);

/* Undoes escaping. False if the log has been written over since, which means
 * that the block's home is current. */
bool copy_restore(const struct journal_copy *copy, void *data, size_t length);
