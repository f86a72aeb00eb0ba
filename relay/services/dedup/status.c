#include "status.h"

void dedup_status(void *self, struct storm_report *report)
{
    const struct dedup *dedup = self;
    struct index_status index = index_status(dedup->sifter.index);
    struct store_status status;

    store_status(dedup->steward.store, &status);
    steward_status(&dedup->steward, &status, report);
    storm_report_add(
        report,
        STORM_FIELDS(
            STORM_NUMBER("bytes_saved", status.saved),
            STORM_NUMBER("shared_blocks", status.counters.shared_blocks),
            STORM_NUMBER("collisions", dedup->sifter.collisions),
            STORM_NUMBER("unsearched_blocks", dedup->sifter.unsearched),
            STORM_NUMBER("skipped_blocks", dedup->sifter.skipped),
            STORM_NUMBER("retraced_blocks", dedup->sifter.retraced),
            STORM_NUMBER("store_memory", status.memory),
            STORM_NUMBER("index_memory", index.memory),
            STORM_NUMBER("index_bytes", index.bytes),
            STORM_NUMBER("index_entries", index.hints),
            STORM_NUMBER("index_runs", index.runs),
            STORM_NUMBER("index_reads", index.page_reads),
            STORM_NUMBER("index_refills", index.refills),
            STORM_NUMBER("index_refilling", index.is_refilling)));
}
