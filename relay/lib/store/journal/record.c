#include "record.h"

#include "store/store.h"

#define MAGIC "StorMjr1" /* With the version of the format. */

enum {
    AT_SEAL = 8, /* Of all that follows it. */
    AT_JOURNAL = 16,
    AT_SEQUENCE = 24,
    AT_FLUSHED = 32,
    AT_ENTRY_COUNT = 40,
    AT_PAYLOAD_COUNT = 44,
};

enum {
    AT_KIND = 0,
    AT_VOLUME = 2,
    AT_BLOCK = 8,
    AT_POINTER = 16,
    AT_HOLE_COUNT = 16,
};

enum kind {
    PLACED = 1,
    CARRIED = 2,
    HOLES = 3,
};

static uint64_t payloads_at(const struct record *record)
{
    return RECORD_HEAD_SIZE + (uint64_t)record->entry_count * RECORD_ENTRY_SIZE;
}

uint64_t record_size(const struct record *record, uint32_t block_size)
{
    return payloads_at(record) + (uint64_t)record->payload_count * block_size;
}

static uint64_t seal_of(const uint8_t *bytes, uint64_t size)
{
    return pool_seal(bytes + AT_JOURNAL, size - AT_JOURNAL);
}

void record_encode(uint8_t *bytes, size_t length, const struct record *record,
                   const struct entry *entries, uint32_t block_size)
{
    uint8_t *at = bytes + RECORD_HEAD_SIZE;
    uint8_t *payload = bytes + payloads_at(record);

    memset(bytes, 0, payload - bytes);
    memcpy(bytes, MAGIC, AT_SEAL);
    put_le64(bytes + AT_JOURNAL, record->journal);
    put_le64(bytes + AT_SEQUENCE, record->sequence);
    put_le64(bytes + AT_FLUSHED, record->flushed);
    put_le32(bytes + AT_ENTRY_COUNT, record->entry_count);
    put_le32(bytes + AT_PAYLOAD_COUNT, record->payload_count);
    for (size_t i = 0; i < record->entry_count; i++, at += RECORD_ENTRY_SIZE) {
        const struct entry *entry = &entries[i];

        put_le16(at + AT_VOLUME, entry->volume);
        put_le64(at + AT_BLOCK, entry->block);
        if (entry->payload) {
            at[AT_KIND] = CARRIED;
            payload = mempcpy(payload, entry->payload, block_size);
        } else if (entry->pointer.address) {
            at[AT_KIND] = PLACED;
            put_pointer(at + AT_POINTER, entry->pointer);
        } else {
            at[AT_KIND] = HOLES;
            put_le64(at + AT_HOLE_COUNT, entry->count);
        }
    }
    memset(payload, 0, bytes + length - payload);
    put_le64(bytes + AT_SEAL, seal_of(bytes, payload - bytes));
}

bool record_decode(const uint8_t *bytes, size_t room, uint64_t journal,
                   uint32_t block_size, struct record *record)
{
    if (room < RECORD_HEAD_SIZE || memcmp(bytes, MAGIC, AT_SEAL) ||
        le64(bytes + AT_JOURNAL) != journal)
        return false;
    *record = (struct record){
        .journal = journal,
        .sequence = le64(bytes + AT_SEQUENCE),
        .flushed = le64(bytes + AT_FLUSHED),
        .entry_count = le32(bytes + AT_ENTRY_COUNT),
        .payload_count = le32(bytes + AT_PAYLOAD_COUNT),
    };

    uint64_t size = record_size(record, block_size);
    return size <= room && record->flushed < record->sequence &&
           record->sequence <= INT64_MAX &&
           le64(bytes + AT_SEAL) == seal_of(bytes, size);
}

static bool decode_entry(const uint8_t *at, const struct pool *pool,
                         struct entry *entry)
{
    *entry = (struct entry){
        .volume = le16(at + AT_VOLUME),
        .block = le64(at + AT_BLOCK),
        .count = at[AT_KIND] == HOLES ? le64(at + AT_HOLE_COUNT) : 1,
    };
    if (entry->volume >= STORE_MAX_VERSIONS || entry->block >= MAX_BLOCKS ||
        !entry->count || entry->count > MAX_BLOCKS - entry->block)
        return false;
    if (at[AT_KIND] != PLACED)
        return at[AT_KIND] == CARRIED || at[AT_KIND] == HOLES;
    entry->pointer = get_pointer(at + AT_POINTER);
    return pool_has_address(pool, entry->pointer.address);
}

void record_entries(const uint8_t *bytes, const struct record *record,
                    const struct pool *pool, entry_vector *entries)
{
    uint32_t block_size = pool_shape(pool)->block_size;
    const uint8_t *at = bytes + RECORD_HEAD_SIZE;
    const uint8_t *payload = bytes + payloads_at(record);
    const uint8_t *end = bytes + record_size(record, block_size);

    for (size_t i = 0; i < record->entry_count; i++, at += RECORD_ENTRY_SIZE) {
        bool is_carried = at[AT_KIND] == CARRIED;
        struct entry entry;

        if (!decode_entry(at, pool, &entry) || (is_carried && payload >= end))
            entry = (struct entry){.is_void = true};
        else if (is_carried)
            entry.payload = duplicate(payload, block_size);
        if (is_carried && payload < end)
            payload += block_size;
        PUSH(*entries, entry);
    }
}
