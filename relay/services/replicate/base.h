/* Small things that every part of replicate uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>
#include <sys/queue.h>

#include <storm/service.h>

#define KIB 1024u
#define MIB (1024u * KIB)
#define NEVER UINT64_MAX

#define CONTAINER(pointer, type, member)                                       \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

/* length is at least 1. */
static inline bool all_zero(const uint8_t *data, size_t length)
{
    return !data[0] && !memcmp(data, data + 1, length - 1);
}
