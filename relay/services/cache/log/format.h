/* The bytes of a log of format 1: two copies of a header, and a ring of
 * records.
 *
 * A position counts the bytes that have gone into the ring since the format, so
 * no two records that count have the same. */
#pragma once

#include "extents.h"

#define LOG_BLOCK 4096u
#define RING_OFFSET (2 * LOG_BLOCK)
#define LEAST_LOG (256 * KIB)
#define MOST_RING (1024 * MIB)
#define RECORD_ENTRIES 128
#define WITNESSES 64
#define WITNESS_SIZE 4096u
#define WITNESS_SECTORS (WITNESS_SIZE / SECTOR)

/* What a page of the volume held when the log's tail was written. */
struct witness {
    bool is_set;
    uint64_t offset;
    uint32_t sums[WITNESS_SECTORS];
};

struct header {
    uint64_t id, generation, ring_size;
    uint64_t tail;   /* All before it is durable on the volume. */
    uint64_t head;   /* Records reach at least this far. */
    uint64_t holder; /* A relay's random number; 0 after a clean stop. */
    struct storm_footing identity; /* Zero until the log is first used. */
    struct witness witnesses[WITNESSES];
};

struct record {
    uint64_t id, position;
    size_t count;
    struct extent entries[RECORD_ENTRIES];
    uint64_t data_length, zero_length;
};

uint32_t sector_sum(const void *sector);

static inline uint64_t header_offset(const struct header *header)
{
    return header->generation % 2 * LOG_BLOCK;
}

void header_encode(const struct header *header, uint8_t block[LOG_BLOCK]);
/* Takes the newer copy. -ENODATA: this is no log. -EBADMSG: both are damaged.
 * -ENOTSUP: the format is a later one. */
int header_decode(struct header *header, const uint8_t copies[RING_OFFSET],
                  struct storm_error *error);

/* The most that one record takes of a ring, with its first block. */
static inline uint64_t record_limit(uint64_t ring_size)
{
    return LOG_BLOCK + MIN(2 * MIB, ring_size / 8 / LOG_BLOCK * LOG_BLOCK);
}

static inline uint64_t record_size(const struct record *record)
{
    return LOG_BLOCK + roundup(record->data_length, LOG_BLOCK);
}

/* Gives the entry its position. */
void record_append(struct record *record, struct extent entry);
/* bytes has record_size, with the data in its place. */
void record_seal(const struct record *record, uint8_t *bytes);
/* Whether bytes start with all of a record that has record's id and position.
 */
bool record_parse(struct record *record, const uint8_t *bytes, size_t length);
