/* SPDX-License-Identifier: Apache-2.0 */
/* A histogram of durations in nanoseconds, exact to 1%. */
#ifndef LOAD_LATENCY_H
#define LOAD_LATENCY_H

#include <stdint.h>

#define LATENCY_STEPS 256

/* counts[shift][step] counts the values for which value >> shift == step. */
struct latency {
    uint64_t total;
    uint64_t counts[64][LATENCY_STEPS];
};

static inline void latency_record(struct latency *latency, uint64_t value)
{
    unsigned shift = 0;

    while (value >> shift >= LATENCY_STEPS)
        shift++;
    latency->counts[shift][value >> shift]++;
    latency->total++;
}

static inline uint64_t latency_quantile(const struct latency *latency,
                                        double fraction)
{
    uint64_t below = 0;

    for (unsigned shift = 0; shift < 64; shift++) {
        for (uint64_t step = 0; step < LATENCY_STEPS; step++) {
            below += latency->counts[shift][step];
            if (below > 0 && below >= fraction * latency->total)
                return step << shift;
        }
    }
    return 0;
}

#endif
