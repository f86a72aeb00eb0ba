/* The CRC32C that may follow a PDU's headers, and its padded data. */
#pragma once

#include <endian.h>
#include <isa-l/crc.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define DIGEST_SIZE 4
#define DIGEST_START UINT32_MAX

/* Takes in more bytes. The first sum is DIGEST_START. */
static inline uint32_t digest_add(uint32_t sum, const void *data,
                                  uint32_t length)
{
    return crc32_iscsi((uint8_t *)data, length, sum);
}

/* Unlike every other field, a digest has its low byte first. */
static inline void digest_put(uint8_t *at, uint32_t sum)
{
    memcpy(at, &(uint32_t){htole32(~sum)}, DIGEST_SIZE);
}

static inline bool digest_matches(const uint8_t *at, uint32_t sum)
{
    return !memcmp(at, &(uint32_t){htole32(~sum)}, DIGEST_SIZE);
}
