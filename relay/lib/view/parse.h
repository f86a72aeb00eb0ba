/* What the readers of disk formats share. */
#pragma once

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include <storm/service.h>

#define SECTOR 512u

static inline uint16_t be16(const uint8_t *at)
{
    return at[0] << 8 | at[1];
}

static inline uint32_t be32(const uint8_t *at)
{
    return (uint32_t)be16(at) << 16 | be16(at + 2);
}

static inline uint64_t be64(const uint8_t *at)
{
    return (uint64_t)be32(at) << 32 | be32(at + 4);
}

static inline uint16_t le16(const uint8_t *at)
{
    return at[1] << 8 | at[0];
}

static inline uint32_t le32(const uint8_t *at)
{
    return (uint32_t)le16(at + 2) << 16 | le16(at);
}

static inline uint64_t le64(const uint8_t *at)
{
    return (uint64_t)le32(at + 4) << 32 | le32(at);
}

static inline void *zeroed(size_t size)
{
    return memset(storm_allocate(size), 0, size);
}

static inline void *duplicate(const void *data, size_t size)
{
    return memcpy(storm_allocate(size), data, size);
}

#define LEAST_ROOM 16

/* Makes room for one more item. The room doubles when count is a power of two,
 * so it need not be kept. */
static inline void *with_room(void *items, size_t count, size_t item_size)
{
    if (!powerof2(count) || (count && count < LEAST_ROOM))
        return items;
    items = reallocarray(items, MAX(2 * count, LEAST_ROOM), item_size);
    if (!items)
        abort();
    return items;
}

#define APPEND(items, count, ...)                                              \
    ((items) = with_room(items, count, sizeof *(items)),                       \
     (items)[count] = (__VA_ARGS__), (count)++)
