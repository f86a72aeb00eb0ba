/* SPDX-License-Identifier: Apache-2.0 */
#ifndef LOAD_OPTIONS_H
#define LOAD_OPTIONS_H

#include "transport.h"

struct options {
    struct endpoint endpoint;
    uint64_t min_size, max_size, start, span;
    uint64_t depth, read_percent, flush_percent, seed;
    uint64_t discard_percent, zero_percent;
    uint64_t rate;               /* Commands a second; 0 for no limit. */
    uint64_t duration, patience; /* Nanoseconds. */
    const char *ledger;
    bool fua, sequential, unique, verify, reconnect, progress;
};

/* Ends the program with EXIT_USAGE if the command line cannot work. */
struct options options_parse(int argc, char **argv);

#endif
