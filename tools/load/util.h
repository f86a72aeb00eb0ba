/* SPDX-License-Identifier: Apache-2.0 */
#ifndef LOAD_UTIL_H
#define LOAD_UTIL_H

#include <err.h>
#include <stdint.h>
#include <stdlib.h>
#include <time.h>

enum {
    EXIT_FAULT = 1,
    EXIT_USAGE = 2
};

#define MILLISECOND UINT64_C(1000000)
#define SECOND (1000 * MILLISECOND)

static inline uint64_t clock_ns(clockid_t clock)
{
    struct timespec time;

    clock_gettime(clock, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

static inline uint64_t now(void)
{
    return clock_ns(CLOCK_MONOTONIC);
}

/* SplitMix64. */
static inline uint64_t random_next(uint64_t *state)
{
    uint64_t bits = *state += UINT64_C(0x9e3779b97f4a7c15);

    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

static inline void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count, size);

    if (!memory)
        errx(EXIT_FAULT, "out of memory");
    return memory;
}

#endif
