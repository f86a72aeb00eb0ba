/* What a store tells of itself. */
#include "upkeep/mender.h"

void store_status(const struct store *store, struct store_status *status)
{
    uint64_t size = store->shape->block_size;
    const struct tally *tally = &store->tally;

    *status = (struct store_status){0};
    if (!store->is_loaded)
        return;
    *status = (struct store_status){
        .capacity = store_capacity(store) * size,
        .used = store_used(store) * size,
        .mapped = tally->mapped * size,
        .saved = excess(tally->mapped, tally->stored) * size,
        .is_full = store_has_refused(store) &&
                   store_room(store, FOR_DATA, NODES_PER_ENTRY) <= 0,
        .is_starved = store->is_starved,
        .is_room_unknown = store->is_room_unknown,
        .is_checkpointing = store->is_checkpointing,
        .is_collecting = store->space.is_marking,
        .is_moving = store->movers,
        .is_scrubbing = store->is_scrubbing,
        .bytes_to_move = store->blocks_to_move * size,
        .verified = store->verified,
        .findings = store->findings,
        .blocks_to_check =
            MAX(tally->mapped + tally->nodes, store->findings.checked_blocks),
        .verification = mender_verification(store),
        .versions = catalogue_count(&store->catalogue) - 1,
        .memory = sizeof *store + cache_memory(&store->cache) +
                  log_memory(&store->log) + store->log.unplaced * size +
                  space_memory(&store->space),
        .counters = store->counters,
    };
    for (unsigned job = JOB_COUNT; job--;)
        if (store->troubles[job].code)
            status->trouble = store->troubles[job];
}
