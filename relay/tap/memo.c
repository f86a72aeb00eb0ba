#include "memo.h"

#include "state.h"
#include "util.h"

static uint64_t key_of(struct fact fact)
{
    return hash_pair(fact.topic, fact.subject) + fact.page;
}

static uint32_t mark_of(const struct tap *tap, uint64_t key, struct fact fact)
{
    return hash_add(hash_pair(key, tap->outbox.connections), fact.value) | 1;
}

bool memo_has(const struct tap *tap, struct fact fact)
{
    uint64_t key = key_of(fact);
    return tap->records.memo.slots[key % MEMO_SLOTS] == mark_of(tap, key, fact);
}

bool memo_add(struct tap *tap, struct fact fact)
{
    uint64_t key = key_of(fact);
    uint32_t *slot = &tap->records.memo.slots[key % MEMO_SLOTS], old = *slot;

    *slot = mark_of(tap, key, fact);
    return *slot != old;
}
