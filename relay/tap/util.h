#pragma once

#include <stdint.h>
#include <string.h>
#include <sys/param.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

/* Of machine_now. */
#define MILLISECOND UINT64_C(1000)
#define SECOND (1000 * MILLISECOND)

static inline uint64_t hash_add(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15;
    hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93;
    return hash ^ hash >> 32;
}

static inline uint64_t hash_pair(uint64_t first, uint64_t second)
{
    return hash_add(hash_add(1, first), second);
}

static inline uint64_t hash_text(const char *text)
{
    uint64_t hash = 1;
    while (*text)
        hash = hash_add(hash, (uint8_t)*text++);
    return hash;
}
