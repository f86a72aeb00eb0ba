#include "state.h"

/* With no index-memory: 64 MiB for each TiB, beside the fixed part. */
#define DEFAULT_FILTER_BYTES (8 * MIB)
#define DEFAULT_BITS_PER_BLOCK 2
/* For the nodes of the map above a run, and for the guest. */
#define SPARE_BLOCKS 128

/* The finalizer of SplitMix64, which is one to one. A guest chooses checksums
 * at will, but lacks the salt, so it cannot crowd one page. */
uint64_t index_key(const struct index *index, uint64_t checksum)
{
    uint64_t key = checksum ^ index->salt;

    key = (key ^ key >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    key = (key ^ key >> 27) * UINT64_C(0x94d049bb133111eb);
    return key ^ key >> 31;
}

uint64_t index_count(const struct index *index)
{
    uint64_t count = index->unsaved.hints.count + index->saving.hints.count;

    EACH(run, index->runs)
        count += (*run)->count;
    return count;
}

bool index_filters_pass(const struct index *index, uint64_t key)
{
    EACH(run, index->runs)
        if (filter_passes(&(*run)->filter, key))
            return true;
    return false;
}

uint64_t index_hint_bytes(const struct index *index)
{
    return (index->recent.capacity + index->trail.landmarks.capacity) *
               sizeof(struct hint) +
           2 * index->batch * SHEAF_BYTES_PER_HINT;
}

void index_placed(struct index *index, struct pointer pointer)
{
    struct hint hint = {index_key(index, pointer.checksum), pointer.address};

    if (index->unsaved.hints.count == MAX_UNSAVED) {
        index->missing++;
        return;
    }
    sheaf_add(&index->unsaved, hint, index->batch);
    if (index->unsaved.hints.count == 1)
        index->unsaved_since = storm_now();
    if (index->unsaved.hints.count == 1 ||
        index->unsaved.hints.count == index->batch)
        condition_signal(&index->changed);
}

bool index_withdraw(struct index *index, struct pointer pointer)
{
    return sheaf_blank(
        &index->unsaved,
        (struct hint){index_key(index, pointer.checksum), pointer.address});
}

/* ---- Room ---- */

uint64_t index_used_blocks(const struct index *index)
{
    struct store_status status;

    store_status(index->store, &status);
    return status.used / INDEX_PAGE;
}

bool index_has_room(const struct index *index, uint64_t pages)
{
    struct store_status status;

    store_status(index->store, &status);

    uint64_t spare = MIN(SPARE_BLOCKS * INDEX_PAGE, status.capacity / 8);
    return !status.is_full &&
           excess(status.capacity, status.used) >= pages * INDEX_PAGE + spare;
}

/* ---- Runs ---- */

struct run *index_new_run(struct index *index, uint64_t count)
{
    uint64_t pages = run_pages_for(count);

    if (!~index->regions || pages > REGION_PAGES ||
        !index_has_room(index, pages))
        return NULL;

    struct run *run = NEW(struct run);
    run->region = __builtin_ctzll(~index->regions);
    run->pages = pages;
    index->regions |= UINT64_C(1) << run->region;
    return run;
}

void index_retire(struct index *index, struct run *run)
{
    size_t kept = 0;

    EACH(other, index->runs)
        if (*other != run)
            index->runs.at[kept++] = *other;
    index->is_manifest_stale |= kept < index->runs.count;
    index->runs.count = kept;
    index_drop_filter(index, &run->filter);
    PUSH(index->retired, *run);
    free(run);
    condition_signal(&index->changed);
}

/* ---- Filters ---- */

static uint64_t filter_budget(const struct index *index)
{
    if (index->memory)
        return excess(index->memory, index_hint_bytes(index));
    return DEFAULT_FILTER_BYTES -
           index->trail.landmarks.capacity * sizeof(struct hint) +
           index_used_blocks(index) * DEFAULT_BITS_PER_BLOCK / 8;
}

/* It leaves a quarter for newer runs, which have under a quarter of the keys.
 */
uint64_t index_filter_share(const struct index *index, uint64_t keys,
                            uint64_t freed)
{
    uint64_t left = excess(filter_budget(index) + freed, index->filter_bytes);

    return MIN(roundup(keys * FILTER_BYTES_PER_KEY, sizeof(uint64_t)),
               left / 4 * 3);
}

void index_make_filter(struct index *index, struct filter *filter,
                       uint64_t keys)
{
    filter_init(filter, index_filter_share(index, keys, 0), keys);
    index->filter_bytes += filter->bytes;
}

void index_drop_filter(struct index *index, struct filter *filter)
{
    index->filter_bytes -= filter->bytes;
    filter_clear(filter);
}
