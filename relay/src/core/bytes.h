/* Big-endian fields, as iSCSI and SCSI lay them out. */
#pragma once

#include <stdint.h>

static inline uint16_t get16(const uint8_t *at)
{
    return at[0] << 8 | at[1];
}

static inline uint32_t get24(const uint8_t *at)
{
    return at[0] << 16 | get16(at + 1);
}

static inline uint32_t get32(const uint8_t *at)
{
    return (uint32_t)get16(at) << 16 | get16(at + 2);
}

static inline uint64_t get64(const uint8_t *at)
{
    return (uint64_t)get32(at) << 32 | get32(at + 4);
}

static inline void put16(uint8_t *at, uint16_t value)
{
    at[0] = value >> 8;
    at[1] = value;
}

static inline void put24(uint8_t *at, uint32_t value)
{
    at[0] = value >> 16;
    put16(at + 1, value);
}

static inline void put32(uint8_t *at, uint32_t value)
{
    put16(at, value >> 16);
    put16(at + 2, value);
}

static inline void put64(uint8_t *at, uint64_t value)
{
    put32(at, value >> 32);
    put32(at + 4, value);
}
