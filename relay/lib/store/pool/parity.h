/* The Reed-Solomon code of a row. Its shards are the data, then the parity. */
#pragma once

#include "pool.h"

#define MAX_BLOCK_SIZE 8192

struct code {
    unsigned width, parity; /* width counts all shards. */
    /* Each line of this, applied to the shards of a sound row, gives zero. */
    uint8_t checks[POOL_MAX_PARITY][POOL_MAX_WIDTH];
    uint8_t encode_tables[32 * POOL_MAX_PARITY * POOL_MAX_WIDTH];
    uint8_t check_tables[32 * POOL_MAX_PARITY * POOL_MAX_WIDTH];
};

void code_init(struct code *code, unsigned width, unsigned parity);
/* Fills in the parity. */
void code_encode(const struct code *code, uint8_t **shards, size_t length);

/* A row as it was read. A set of shards has a bit for each. */
struct damaged_row {
    const struct code *code;
    size_t length;
    uint8_t *shards[POOL_MAX_WIDTH];
    uint32_t missing;  /* Those may hold anything. */
    uint32_t suspects; /* Those are the first to be left out. */
    uint8_t syndromes[POOL_MAX_PARITY][MAX_BLOCK_SIZE];
};

/* Comes first, once the other fields are set. */
void row_examine(struct damaged_row *row);
/* Whether the shards that are there agree with each other. */
bool row_is_consistent(const struct damaged_row *row);
/* Looks for other shards that give this one with this checksum. If there are
 * some, data has it, and *wrong is the shards that disagree with those. */
bool row_reconstruct(const struct damaged_row *row, unsigned shard,
                     uint64_t checksum, uint8_t *data, uint32_t *wrong);
