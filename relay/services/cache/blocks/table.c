#include "table.h"

void *reserve(size_t count, size_t size)
{
    void *memory = calloc(count, size);

    if (!memory)
        abort();
    return memory;
}

void table_init(struct table *table, uint32_t capacity)
{
    *table = (struct table){
        .entries = reserve(capacity + 1, sizeof *table->entries),
        .buckets = reserve(capacity, sizeof *table->buckets),
        .capacity = capacity,
    };
}

void table_free(struct table *table)
{
    free(table->entries);
    free(table->buckets);
}

static uint32_t *bucket_of(const struct table *table, uint64_t key)
{
    return &table->buckets[scatter(key, table->capacity)];
}

uint32_t table_find(const struct table *table, uint64_t key)
{
    uint32_t slot = table->count ? *bucket_of(table, key) : 0;

    while (slot && table->entries[slot].key != key)
        slot = table->entries[slot].chain;
    return slot;
}

uint32_t table_add(struct table *table, uint64_t key)
{
    uint32_t slot = table->free ?: ++table->highest;
    uint32_t *bucket = bucket_of(table, key);

    table->free = table->entries[slot].chain;
    table->serial = table->serial % UINT32_MAX + 1;
    table->entries[slot] =
        (struct entry){.key = key, .serial = table->serial, .chain = *bucket};
    *bucket = slot;
    table->count++;
    return slot;
}

void table_remove(struct table *table, uint32_t slot)
{
    struct entry *entry = &table->entries[slot];
    uint32_t *link = bucket_of(table, entry->key);

    while (*link != slot)
        link = &table->entries[*link].chain;
    *link = entry->chain;
    *entry = (struct entry){.chain = table->free};
    table->free = slot;
    table->count--;
}
