#include "status.h"

/* A store that was opened to read lacks nothing. */
static int condition_of(const struct dedup *dedup, struct storm_error *why)
{
    int condition = pool_condition(store_pool(dedup->store), why);

    return condition == -EROFS ? 0 : condition;
}

/* The relay tells of an outage below. Only a lasting one is news here. */
void dedup_changed(void *self)
{
    struct dedup *dedup = self;
    struct storm_error why;
    int condition = condition_of(dedup, &why);
    const char *type = !condition || condition == -EAGAIN ? NULL
                       : condition == -ESTALE             ? "fenced"
                                                          : "stalled";

    if (type && type != dedup->announced_trouble && dedup->steward.volume)
        storm_stage_event(dedup->stage, STORM_CRITICAL, type,
                          STORM_FIELDS(STORM_TEXT("reason", why.message)));
    dedup->announced_trouble = type;
}

static const char *health_of(const struct dedup *dedup,
                             const struct store_status *status,
                             struct storm_error *why)
{
    if (condition_of(dedup, why) < 0)
        return "stalled";
    *why = status->trouble;
    if (!why->code && status->is_full)
        storm_fail(why, ENOSPC, "the store is full");
    return why->code ? "degraded" : "healthy";
}

void dedup_status(void *self, struct storm_report *report)
{
    const struct dedup *dedup = self;
    struct index_status index = index_status(dedup->sifter.index);
    struct store_status status;
    struct storm_error why;

    store_status(dedup->store, &status);

    const char *health = health_of(dedup, &status, &why);
    steward_status(&dedup->steward, &status, report);
    storm_report_add(
        report,
        STORM_FIELDS(
            STORM_TEXT("health", health), STORM_TEXT("reason", why.message),
            STORM_NUMBER("bytes_saved", status.saved),
            STORM_NUMBER("shared_blocks", status.counters.shared_blocks),
            STORM_NUMBER("collisions", dedup->sifter.collisions),
            STORM_NUMBER("unsearched_blocks", dedup->sifter.unsearched),
            STORM_NUMBER("store_memory", status.memory),
            STORM_NUMBER("index_memory", index.memory),
            STORM_NUMBER("index_bytes", index.bytes),
            STORM_NUMBER("index_entries", index.hints),
            STORM_NUMBER("index_runs", index.runs),
            STORM_NUMBER("index_reads", index.page_reads),
            STORM_NUMBER("index_refills", index.refills),
            STORM_NUMBER("index_refilling", index.is_refilling)));
}
