#include "fast.h"

#include <isa-l/crc.h>

#define TAG_SIZE 4 /* A type and a length, before each value. */
#define MAX_NAME 255
#define MIN_INODE_SIZE 128
#define MAX_WRITTEN_EXTENT 32768

/* The other types are those of enum journal_record_kind. */
enum type {
    PAD = 7,
    TAIL,
    HEAD,
};

enum progress {
    GOING,
    ENDED,
    REFUSED,
};

static bool parse_record(struct journal_record *record, const uint8_t *value,
                         size_t size)
{
    switch (record->kind) {
    case JOURNAL_ADD_RANGE:
        if (size != 16)
            return false;
        record->inode = le32(value);
        record->logical = le32(value + 4);
        record->length = le16(value + 8);
        record->physical = (uint64_t)le16(value + 10) << 32 | le32(value + 12);
        record->unwritten = record->length > MAX_WRITTEN_EXTENT;
        if (record->unwritten)
            record->length -= MAX_WRITTEN_EXTENT;
        return true;
    case JOURNAL_DELETE_RANGE:
        if (size != 12)
            return false;
        record->inode = le32(value);
        record->logical = le32(value + 4);
        record->length = le32(value + 8);
        return true;
    case JOURNAL_CREATE:
    case JOURNAL_LINK:
    case JOURNAL_UNLINK:
        if (size <= 8 || size > 8 + MAX_NAME)
            return false;
        record->parent = le32(value);
        record->inode = le32(value + 4);
        record->size = size - 8;
        record->data = duplicate(value + 8, record->size);
        return true;
    case JOURNAL_INODE:
        if (size < 4 + MIN_INODE_SIZE)
            return false;
        record->inode = le32(value);
        record->size = size - 4;
        record->data = duplicate(value + 4, record->size);
        return true;
    }
    return false;
}

/* A tail holds the sequence, and a checksum of all that came before. */
static bool is_good_tail(uint8_t *tag, size_t size, uint32_t sequence,
                         uint32_t sum)
{
    const uint8_t *value = tag + TAG_SIZE;

    return size >= 8 && le32(value) == sequence &&
           le32(value + 4) == crc32_iscsi(tag, TAG_SIZE + 4, sum);
}

/* A head holds features, of which there are none yet, and the sequence. */
static bool is_good_head(const uint8_t *value, size_t size, uint32_t sequence)
{
    return size == 8 && le32(value) == 0 && le32(value + 4) == sequence;
}

static enum progress parse_block(uint8_t *block, size_t block_size,
                                 struct journal_commit *commit, uint32_t *sum)
{
    for (size_t at = 0, size; at + TAG_SIZE <= block_size;
         at += TAG_SIZE + size) {
        uint8_t *tag = block + at, *value = tag + TAG_SIZE;
        unsigned type = le16(tag);

        size = le16(tag + 2);
        if (at + TAG_SIZE + size > block_size)
            return REFUSED;
        if (type == TAIL)
            return is_good_tail(tag, size, commit->sequence, *sum) ? ENDED
                                                                   : REFUSED;
        if (type == HEAD && !is_good_head(value, size, commit->sequence))
            return REFUSED;
        if (type != HEAD && type != PAD) {
            struct journal_record record = {.kind = type};

            if (!parse_record(&record, value, size))
                return REFUSED;
            APPEND(commit->records, commit->record_count, record);
        }
        *sum = crc32_iscsi(tag, TAG_SIZE + size, *sum);
    }
    return GOING;
}

int jbd2_read_fast(const struct jbd2_super *super, struct jbd2_log *log,
                   size_t budget, uint32_t *position,
                   struct journal_commit *commit, struct storm_error *error)
{
    uint64_t end = MIN(super->end, *position + budget / super->block_size);
    uint8_t *block = storm_allocate(super->block_size);
    enum progress progress = GOING;
    uint32_t at = *position, sum = 0;
    int found = 0;

    while (progress == GOING && at < end &&
           (found = jbd2_log_get(log, at++, block, error)) > 0)
        progress = parse_block(block, super->block_size, commit, &sum);
    free(block);
    if (progress != ENDED)
        return MIN(found, 0);
    commit->fast = true;
    *position = at;
    return 1;
}
