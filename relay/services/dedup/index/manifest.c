#include "manifest.h"

#define MAGIC "StorMix1"
#define IS_LAST 1

enum {
    AT_FLAGS = 8,
    AT_RUN_COUNT = 12,
    AT_MISSING = 16,
    AT_RUNS = 24,
    RUN_BYTES = 24,
};

/* One batch that was being saved, and the next. */
#define LOST_IN_A_CRASH (2 * LARGEST_BATCH)
#define MOST_MISSING (STORE_MAX_SIZE / INDEX_PAGE)

int manifest_save(struct index *index, bool is_last)
{
    uint8_t page[INDEX_PAGE] = MAGIC;
    uint8_t *at = page + AT_RUNS;

    put_le32(page + AT_FLAGS, is_last ? IS_LAST : 0);
    put_le32(page + AT_RUN_COUNT, index->runs.count);
    put_le64(page + AT_MISSING, index->missing);
    EACH(run, index->runs) {
        put_le64(at, (*run)->region);
        put_le64(at + 8, (*run)->pages);
        put_le64(at + 16, (*run)->count);
        at += RUN_BYTES;
    }
    return region_do(index->hidden, STORM_WRITE, MANIFEST_REGION, 0, 1, page);
}

static bool take_run(struct index *index, const uint8_t *at)
{
    uint64_t region = le64(at), pages = le64(at + 8), count = le64(at + 16);

    if (region >= REGIONS || index->regions >> region & 1 || !pages ||
        pages > MIN(pool_shape(store_pool(index->store))->rows, REGION_PAGES) ||
        count > pages * HINTS_PER_PAGE)
        return false;

    struct run run = {
        .region = region, .pages = pages, .count = count, .is_suspect = true};
    PUSH(index->runs, duplicate(&run, sizeof run));
    index->regions |= UINT64_C(1) << region;
    return true;
}

/* Returns whether all of it made sense. */
static bool take_runs(struct index *index, const uint8_t *page)
{
    uint32_t count = le32(page + AT_RUN_COUNT);

    if (memcmp(page, MAGIC, strlen(MAGIC)) || count > MAX_RUNS)
        return false;
    for (unsigned i = 0; i < count; i++)
        if (!take_run(index, page + AT_RUNS + i * RUN_BYTES))
            return false;
    return true;
}

/* Neighbours go in one discard. One of the whole volume needs no node of its
 * map, so it also cures any that cannot be read. */
static void clear_regions(struct index *index, uint64_t regions)
{
    for (unsigned first = 0, end; first < REGIONS; first = end + 1) {
        for (end = first; end < REGIONS && regions >> end & 1;)
            end++;
        if (end > first)
            region_do(index->hidden, STORM_DISCARD, first, 0,
                      end == REGIONS
                          ? STORE_MAX_SIZE / INDEX_PAGE - first * REGION_PAGES
                          : (end - first) * REGION_PAGES,
                      NULL);
    }
}

void manifest_load(struct index *index)
{
    uint8_t page[INDEX_PAGE];
    int err = region_do(index->hidden, STORM_READ, MANIFEST_REGION, 0, 1, page);

    index->regions = UINT64_C(1) << MANIFEST_REGION;
    if (err < 0 || !take_runs(index, page)) {
        while (index->runs.count)
            index_retire(index, index->runs.at[0]);
        index->missing = index_used_blocks(index);
        clear_regions(index, UINT64_MAX);
        return;
    }
    index->missing = MIN(le64(page + AT_MISSING), MOST_MISSING);
    if (!(le32(page + AT_FLAGS) & IS_LAST) ||
        !pool_was_clean(store_pool(index->store))) {
        index->missing += LOST_IN_A_CRASH;
        index->is_manifest_stale = true;
        clear_regions(index, ~index->regions);
    }
}
