/* The statistics: I/O by class, and how long data lives. */
#pragma once

#include "mark.h"

#define TALLY_BUCKETS 36

enum cause {
    OVERWRITTEN,
    TRUNCATED,
    DELETED,
    CAUSES
};

/* All in bytes. */
struct tally {
    uint64_t read[STORM_CLASS_MAX + 1], written[STORM_CLASS_MAX + 1];
    uint64_t journal;     /* Of what was written. */
    uint64_t provisional; /* Written, and in no class yet. */
    uint64_t deaths[TALLY_BUCKETS][CAUSES];
};

/* op is STORM_READ or STORM_WRITE. */
void tally_count(struct tally *tally, enum storm_op op, struct mark mark,
                 uint64_t bytes);
/* Moves bytes that were counted in the wrong class. */
void tally_move(struct tally *tally, enum storm_op op, uint32_t from,
                uint32_t to, uint64_t bytes);
/* Gives provisional bytes their class. */
void tally_settle(struct tally *tally, uint32_t io_class, uint64_t bytes);
void tally_death(struct tally *tally, enum cause cause, uint64_t age_ms,
                 uint64_t bytes);
void tally_report(const struct tally *tally, struct storm_report *report);
