/* A record of the journal, as it lies in a ring. */
#pragma once

#include "log.h"

#define RECORD_HEAD_SIZE 48
#define RECORD_ENTRY_SIZE 32

struct record {
    uint64_t journal;  /* The id that the root gives. */
    uint64_t sequence; /* Each record has the next. */
    uint64_t flushed;  /* All up to this was durable before it was written. */
    uint32_t entry_count, payload_count;
};

/* Before it is padded to whole sectors. */
uint64_t record_size(const struct record *record, uint32_t block_size);
/* Fills length bytes. */
void record_encode(uint8_t *bytes, size_t length, const struct record *record,
                   const struct entry *entries, uint32_t block_size);
/* Whether a whole record of that journal starts here. */
bool record_decode(const uint8_t *bytes, size_t room, uint64_t journal,
                   uint32_t block_size, struct record *record);
/* Adds its entries, with copies of their payloads. One that makes no sense is
 * void, and has no address. */
void record_entries(const uint8_t *bytes, const struct record *record,
                    const struct pool *pool, entry_vector *entries);
