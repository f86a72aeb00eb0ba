#include "tally.h"

#define SECOND UINT64_C(1000)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)

/* Where each bucket ends. The last takes what is older, too. */
static const uint64_t edges[TALLY_BUCKETS] = {
    200,         500,         1 * SECOND,  2 * SECOND,  3 * SECOND,
    5 * SECOND,  7 * SECOND,  10 * SECOND, 15 * SECOND, 20 * SECOND,
    25 * SECOND, 30 * SECOND, 35 * SECOND, 40 * SECOND, 50 * SECOND,
    1 * MINUTE,  90 * SECOND, 2 * MINUTE,  3 * MINUTE,  5 * MINUTE,
    10 * MINUTE, 20 * MINUTE, 30 * MINUTE, 1 * HOUR,    2 * HOUR,
    4 * HOUR,    8 * HOUR,    12 * HOUR,   1 * DAY,     2 * DAY,
    4 * DAY,     7 * DAY,     14 * DAY,    30 * DAY,    90 * DAY,
    3650 * DAY,
};

static uint64_t *counts_of(struct tally *tally, enum storm_op op)
{
    return op == STORM_READ ? tally->read : tally->written;
}

void tally_count(struct tally *tally, enum storm_op op, struct mark mark,
                 uint64_t bytes)
{
    bool is_known = mark.io_class <= STORM_CLASS_MAX;

    counts_of(tally, op)[is_known ? mark.io_class : STORM_CLASS_OTHER] += bytes;
    if (op == STORM_WRITE && mark.hints & STORM_HINT_JOURNAL)
        tally->journal += bytes;
}

/* They may have been counted before a reset. */
void tally_move(struct tally *tally, enum storm_op op, uint32_t from,
                uint32_t to, uint64_t bytes)
{
    uint64_t *counts = counts_of(tally, op);

    bytes = MIN(bytes, counts[from]);
    counts[from] -= bytes;
    counts[to] += bytes;
}

/* With data=journal, a file gains blocks that were never provisional. */
void tally_settle(struct tally *tally, uint32_t io_class, uint64_t bytes)
{
    bytes = MIN(bytes, tally->provisional);
    tally->provisional -= bytes;
    tally->written[io_class] += bytes;
}

void tally_death(struct tally *tally, enum cause cause, uint64_t age_ms,
                 uint64_t bytes)
{
    size_t bucket = 0;

    while (bucket < TALLY_BUCKETS - 1 && age_ms >= edges[bucket])
        bucket++;

    uint64_t *count = &tally->deaths[bucket][cause];

    *count += MIN(bytes, INT64_MAX - *count); /* A tap may claim any number. */
}

static void report_lifetimes(const struct tally *tally,
                             struct storm_report *report)
{
    storm_report_append(report, "lifetimes", NULL);
    for (size_t i = 0; i < TALLY_BUCKETS; i++) {
        const uint64_t *deaths = tally->deaths[i];

        if (deaths[OVERWRITTEN] || deaths[TRUNCATED] || deaths[DELETED])
            storm_report_append(
                report, "lifetimes",
                STORM_FIELDS(STORM_NUMBER("from_ms", i ? edges[i - 1] : 0),
                             STORM_NUMBER("to_ms", edges[i]),
                             STORM_NUMBER("overwritten", deaths[OVERWRITTEN]),
                             STORM_NUMBER("truncated", deaths[TRUNCATED]),
                             STORM_NUMBER("deleted", deaths[DELETED])));
    }
}

void tally_report(const struct tally *tally, struct storm_report *report)
{
    storm_report_append(report, "classes", NULL);
    for (size_t i = 0; i <= STORM_CLASS_MAX; i++)
        if (tally->read[i] || tally->written[i])
            storm_report_append(
                report, "classes",
                STORM_FIELDS(STORM_NUMBER("class", i),
                             STORM_NUMBER("read_bytes", tally->read[i]),
                             STORM_NUMBER("written_bytes", tally->written[i])));
    storm_report_add(
        report,
        STORM_FIELDS(STORM_NUMBER("journal_bytes", tally->journal),
                     STORM_NUMBER("provisional_bytes", tally->provisional)));
    report_lifetimes(tally, report);
}
