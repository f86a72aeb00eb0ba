#include "slices.h"

#define BATCHES_PER_SLICE 16
#define SLICES_PER_SECOND 2

uint64_t slice_limit(const struct store *store)
{
    return BATCHES_PER_SLICE * store->config.limits.batch_blocks;
}

uint64_t slice_blocks(const struct store *store, const struct pace *pace)
{
    uint64_t paced = pace->rate / store->shape->block_size / SLICES_PER_SECOND;

    return pace->rate ? MIN(paced + 1, slice_limit(store)) : slice_limit(store);
}

int slice_rest(struct store *store, struct pace *pace, uint64_t blocks,
               struct storm_error *error)
{
    uint64_t wait;

    if (pace->rate)
        pace_spend(pace, storm_now(), blocks * store->shape->block_size);
    while (!store->is_closing && (wait = pace_delay(pace, storm_now())))
        condition_wait(&store->changed, wait);
    return store_check_open(store, error);
}
