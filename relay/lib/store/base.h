/* Small things that every part of the store uses. */
#pragma once

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/queue.h>

#include <storm/service.h>

#include "view/vector.h"

#define KIB 1024u
#define MIB (1024u * KIB)
#define NEVER UINT64_MAX

#define NEW(type) ((type *)zeroed(sizeof(type)))
#define CONTAINER(pointer, type, member)                                       \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

/* a - b, or 0 if b is more. */
static inline uint64_t excess(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
}

/* Numbers on the members are little-endian. le16, le32 and le64 read them. */

static inline void put_le16(uint8_t *at, uint16_t value)
{
    at[0] = value;
    at[1] = value >> 8;
}

static inline void put_le32(uint8_t *at, uint32_t value)
{
    put_le16(at, value);
    put_le16(at + 2, value >> 16);
}

static inline void put_le64(uint8_t *at, uint64_t value)
{
    put_le32(at, value);
    put_le32(at + 4, value >> 32);
}
