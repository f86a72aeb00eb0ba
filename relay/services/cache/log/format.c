#include "format.h"

#include <isa-l/crc.h>
#include <isa-l/crc64.h>

#define HEADER_MAGIC "StorMwb1"
#define RECORD_MAGIC "StorMwr1"
#define MAGIC_SIZE 8
#define SEALED_FROM 16
#define WITNESSES_AT 256
#define WITNESS_BYTES 40
#define ENTRIES_AT 64
#define ENTRY_BYTES 24
/* Far from where sums of them overflow. */
#define MOST_NUMBER (UINT64_C(1) << 62)

uint32_t sector_sum(const void *sector)
{
    /* Not CRC32C, which is the same for all that ends in its own. */
    return crc32_gzip_refl(0, sector, SECTOR);
}

static uint64_t seal_of(const uint8_t *bytes, size_t length)
{
    return crc64_ecma_norm(0, bytes + SEALED_FROM, length - SEALED_FROM);
}

/* ---- Headers ---- */

void header_encode(const struct header *header, uint8_t block[LOG_BLOCK])
{
    memset(block, 0, LOG_BLOCK);
    memcpy(block, HEADER_MAGIC, MAGIC_SIZE);
    put_le64(block + 16, header->id);
    put_le64(block + 24, header->generation);
    put_le64(block + 32, header->ring_size);
    put_le64(block + 40, header->tail);
    put_le64(block + 48, header->head);
    put_le64(block + 56, header->holder);
    memcpy(block + 64, header->identity.volume, 32);
    memcpy(block + 96, header->identity.version, 32);
    for (size_t i = 0; i < WITNESSES; i++) {
        const struct witness *witness = &header->witnesses[i];
        uint8_t *at = block + WITNESSES_AT + i * WITNESS_BYTES;

        if (!witness->is_set)
            continue;
        put_le64(at, witness->offset / WITNESS_SIZE + 1);
        for (size_t j = 0; j < WITNESS_SECTORS; j++)
            put_le32(at + 8 + 4 * j, witness->sums[j]);
    }
    put_le64(block + 8, seal_of(block, LOG_BLOCK));
}

static bool decode_copy(struct header *header, const uint8_t *block)
{
    *header = (struct header){
        .id = le64(block + 16),
        .generation = le64(block + 24),
        .ring_size = le64(block + 32),
        .tail = le64(block + 40),
        .head = le64(block + 48),
        .holder = le64(block + 56),
    };
    memcpy(header->identity.volume, block + 64, 32);
    memcpy(header->identity.version, block + 96, 32);
    for (size_t i = 0; i < WITNESSES; i++) {
        struct witness *witness = &header->witnesses[i];
        const uint8_t *at = block + WITNESSES_AT + i * WITNESS_BYTES;

        witness->is_set = le64(at) && le64(at) < MOST_NUMBER / WITNESS_SIZE;
        witness->offset = (le64(at) - 1) * WITNESS_SIZE;
        for (size_t j = 0; j < WITNESS_SECTORS; j++)
            witness->sums[j] = le32(at + 8 + 4 * j);
    }
    return !memcmp(block, HEADER_MAGIC, MAGIC_SIZE) &&
           le64(block + 8) == seal_of(block, LOG_BLOCK) &&
           header->ring_size >= LEAST_LOG - RING_OFFSET &&
           header->ring_size <= MOST_RING &&
           (header->ring_size | header->tail) % LOG_BLOCK == 0 &&
           header->tail < MOST_NUMBER &&
           header->head - header->tail <= header->ring_size;
}

int header_decode(struct header *header, const uint8_t copies[RING_OFFSET],
                  struct storm_error *error)
{
    bool is_log = false, is_found = false;

    for (size_t offset = 0; offset < RING_OFFSET; offset += LOG_BLOCK) {
        const uint8_t *block = copies + offset;
        struct header copy;

        if (memcmp(block, HEADER_MAGIC, MAGIC_SIZE - 1))
            continue;
        if (block[MAGIC_SIZE - 1] != HEADER_MAGIC[MAGIC_SIZE - 1])
            return storm_fail(error, ENOTSUP,
                              "the log has a format that only a newer relay "
                              "knows");
        is_log = true;
        if (decode_copy(&copy, block) && header_offset(&copy) == offset &&
            (!is_found || copy.generation > header->generation)) {
            *header = copy;
            is_found = true;
        }
    }
    if (is_found)
        return 0;
    if (is_log)
        return storm_fail(error, EBADMSG,
                          "both copies of the log's header are damaged");
    return storm_fail(error, ENODATA,
                      "log= names a volume that is no log; if a new one is "
                      "meant, run --format");
}

/* ---- Records ---- */

void record_append(struct record *record, struct extent entry)
{
    entry.position = record->position;
    if (entry.op == STORM_WRITE) {
        entry.position += LOG_BLOCK + record->data_length;
        record->data_length += entry.length;
    }
    if (entry.op == STORM_ZERO)
        record->zero_length += entry.length;
    record->entries[record->count++] = entry;
}

void record_seal(const struct record *record, uint8_t *bytes)
{
    size_t used = LOG_BLOCK + record->data_length;

    memset(bytes, 0, LOG_BLOCK);
    memset(bytes + used, 0, record_size(record) - used);
    memcpy(bytes, RECORD_MAGIC, MAGIC_SIZE);
    put_le64(bytes + 16, record->id);
    put_le64(bytes + 24, record->position);
    put_le32(bytes + 32, record->count);
    for (size_t i = 0; i < record->count; i++) {
        const struct extent *entry = &record->entries[i];
        uint8_t *at = bytes + ENTRIES_AT + i * ENTRY_BYTES;

        at[0] = entry->op;
        at[1] = entry->io_class;
        put_le16(at + 2, entry->hints);
        put_le64(at + 8, entry->offset);
        put_le64(at + 16, entry->length);
    }
    put_le64(bytes + 8, seal_of(bytes, record_size(record)));
}

static bool is_sound(const struct extent *entry, size_t room)
{
    return (entry->op == STORM_ZERO || entry->op == STORM_DISCARD ||
            (entry->op == STORM_WRITE && entry->length <= room)) &&
           entry->length && (entry->offset | entry->length) % SECTOR == 0 &&
           (entry->offset | entry->length) < MOST_NUMBER;
}

bool record_parse(struct record *record, const uint8_t *bytes, size_t length)
{
    if (length < LOG_BLOCK || memcmp(bytes, RECORD_MAGIC, MAGIC_SIZE) ||
        le64(bytes + 16) != record->id ||
        le64(bytes + 24) != record->position ||
        le32(bytes + 32) > RECORD_ENTRIES)
        return false;
    record->count = record->data_length = record->zero_length = 0;
    while (record->count < le32(bytes + 32)) {
        const uint8_t *at = bytes + ENTRIES_AT + record->count * ENTRY_BYTES;
        struct extent entry = {.op = at[0],
                               .io_class = at[1],
                               .hints = le16(at + 2),
                               .offset = le64(at + 8),
                               .length = le64(at + 16)};

        if (!is_sound(&entry, length))
            return false;
        record_append(record, entry);
    }
    return record_size(record) <= length &&
           le64(bytes + 8) == seal_of(bytes, record_size(record));
}
