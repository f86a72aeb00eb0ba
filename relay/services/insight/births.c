#include "births.h"

#include <string.h>

#define MAX_SPANS (1u << 21)
#define TICK_MS 100
#define SECTOR 512

void births_cover(struct births *births, uint64_t size)
{
    uint64_t span = GRAIN;

    while (howmany(size, span) > MAX_SPANS)
        span *= 2;

    uint32_t *ticks = new_table(howmany(size, span), sizeof *ticks);

    if (span == births->span)
        memcpy(ticks, births->ticks, births->count * sizeof *ticks);
    else
        births->live = 0;
    free(births->ticks);
    births->ticks = ticks;
    births->count = howmany(size, span);
    births->span = span;
}

/* The first span whose sector is at offset or later. The sectors are scattered,
 * so that no stride in a workload meets all of them or none. */
static size_t first_from(const struct births *births, uint64_t offset)
{
    uint64_t index = offset / births->span;
    uint64_t hash = (index + 1) * UINT64_C(0x9e3779b97f4a7c15);

    hash = (hash ^ hash >> 32) * UINT64_C(0xd6e8feb86659fd93) >> 24;

    uint64_t sector = hash * SECTOR & (births->span - 1);

    return MIN(index + (sector < offset % births->span), births->count);
}

static uint32_t tick_of(struct births *births, uint64_t now)
{
    births->epoch = births->epoch ?: now;
    return (now - births->epoch) / TICK_MS + 1;
}

void births_end(struct births *births, uint64_t start, uint64_t end,
                enum cause cause, uint64_t now)
{
    size_t last = first_from(births, end);
    uint64_t tick = tick_of(births, now);

    for (size_t i = first_from(births, start); i < last; i++) {
        if (!births->ticks[i])
            continue;
        tally_death(births->tally, cause, (tick - births->ticks[i]) * TICK_MS,
                    births->span);
        births->ticks[i] = 0;
        births->live--;
    }
}

void births_write(struct births *births, uint64_t start, uint64_t end,
                  uint64_t now)
{
    size_t last = first_from(births, end);
    uint32_t tick = tick_of(births, now);

    births_end(births, start, end, OVERWRITTEN, now);
    for (size_t i = first_from(births, start); i < last; i++) {
        births->ticks[i] = tick;
        births->live++;
    }
}

void births_forget(struct births *births, uint64_t start, uint64_t end)
{
    size_t last = first_from(births, end);

    for (size_t i = first_from(births, start); i < last; i++) {
        births->live -= births->ticks[i] != 0;
        births->ticks[i] = 0;
    }
}

void births_free(struct births *births)
{
    free(births->ticks);
}
