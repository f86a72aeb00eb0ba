#include "view/model/runs.h"

#define MAX_DISPLACED 4096

struct run_entry {
    uint32_t offset; /* Of the run's start, in the bucket. */
    uint32_t id;
};

/* The runs that start in it, in order. */
struct run_bucket {
    struct run_entry *at;
    uint32_t count;
};

void runs_init(struct runs *runs, uint64_t blocks)
{
    *runs = (struct runs){.bucket_count = howmany(blocks, RUN_MAX)};
    runs->buckets = zeroed(runs->bucket_count * sizeof *runs->buckets);
}

void runs_clear(struct runs *runs)
{
    for (size_t i = 0; i < runs->bucket_count; i++)
        free(runs->buckets[i].at);
    free(runs->buckets);
    arena_clear(&runs->arena);
    lookup_clear(&runs->displaced);
    lookup_clear(&runs->sharers);
    *runs = (struct runs){0};
}

size_t runs_memory(const struct runs *runs)
{
    /* A bucket has room for at most twice its entries. */
    return arena_memory(&runs->arena) + BYTES(runs->sharers) +
           runs->bucket_count * sizeof *runs->buckets +
           runs->mapped * 2 * sizeof(struct run_entry);
}

/* How many runs of the bucket start at block or before it. */
static uint32_t rank(const struct run_bucket *bucket, uint64_t block)
{
    uint32_t low = 0, high = bucket->count;

    while (low < high) {
        uint32_t middle = (low + high) / 2;

        if (bucket->at[middle].offset <= block % RUN_MAX)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

uint32_t runs_find(const struct runs *runs, uint64_t start, uint64_t end)
{
    uint64_t index = start / RUN_MAX;

    if (index >= runs->bucket_count || start >= end)
        return 0;

    const struct run_bucket *bucket = &runs->buckets[index];
    uint32_t i = rank(bucket, start), id = 0;

    if (i)
        id = bucket->at[i - 1].id;
    else if (index && bucket[-1].count)
        id = bucket[-1].at[bucket[-1].count - 1].id;
    if (id && run_end(run_at(runs, id)) > start)
        return id;

    for (; i == bucket->count; bucket++, i = 0)
        if (++index == runs->bucket_count || index * RUN_MAX >= end)
            return 0;
    return index * RUN_MAX + bucket->at[i].offset < end ? bucket->at[i].id : 0;
}

static void show(struct runs *runs, uint32_t id)
{
    struct run *run = run_at(runs, id);
    struct run_bucket *bucket = &runs->buckets[run->start / RUN_MAX];
    uint32_t i = rank(bucket, run->start);

    bucket->at = with_room(bucket->at, bucket->count, sizeof *bucket->at);
    memmove(bucket->at + i + 1, bucket->at + i,
            (bucket->count++ - i) * sizeof *bucket->at);
    bucket->at[i] = (struct run_entry){run->start % RUN_MAX, id};
    run->hidden = false;
    runs->mapped++;
}

static void hide(struct runs *runs, struct run *run)
{
    struct run_bucket *bucket = &runs->buckets[run->start / RUN_MAX];
    uint32_t after = rank(bucket, run->start);

    memmove(bucket->at + after - 1, bucket->at + after,
            (bucket->count-- - after) * sizeof *bucket->at);
    if (!bucket->count)
        CLEAR(*bucket);
    run->hidden = true;
    runs->mapped--;
}

/* Returns how many there are afterwards. */
static uint64_t count_sharers(struct runs *runs, const struct run *run,
                              int more)
{
    if (run->kind != RUN_XATTR)
        return 0;

    uint64_t count = lookup_get(&runs->sharers, run->start) + more;

    lookup_set(&runs->sharers, run->start, count);
    return count;
}

static void discard(struct runs *runs, uint32_t id)
{
    struct run *run = run_at(runs, id);

    if (run->hidden)
        lookup_set(&runs->displaced, id, 0);
    else
        hide(runs, run);
    arena_give(&runs->arena, id, sizeof *run);
}

uint32_t runs_add(struct runs *runs, const struct run *run, bool *clashed)
{
    uint32_t id = arena_take(&runs->arena, sizeof *run);
    struct run *added = run_at(runs, id);

    *added = *run;
    added->hidden = true;
    count_sharers(runs, run, 1);
    for (uint32_t rival; (rival = runs_find(runs, run->start, run_end(run)));) {
        struct run *other = run_at(runs, rival);

        if (run_is_ownerless(other)) {
            discard(runs, rival);
            continue;
        }
        if (run->kind == RUN_XATTR && other->kind == RUN_XATTR)
            return id;
        *clashed = true;
        if (other->kind >= RUN_JOURNAL)
            return id;
        hide(runs, other);
        if (runs->displaced.used < MAX_DISPLACED)
            lookup_set(&runs->displaced, rival, true);
    }
    show(runs, id);
    return id;
}

void runs_remove(struct runs *runs, uint32_t id)
{
    struct run *run = run_at(runs, id);
    bool is_shared = count_sharers(runs, run, -1);

    if (is_shared && !run->hidden) {
        run->inode = 0;
        return;
    }
    if (!is_shared && run->kind == RUN_XATTR && run->hidden) {
        uint32_t shown = runs_find(runs, run->start, run_end(run));

        if (shown && run_is_ownerless(run_at(runs, shown)))
            discard(runs, shown);
    }
    discard(runs, id);
}

void runs_reveal(struct runs *runs)
{
    struct lookup displaced = runs->displaced;

    runs->displaced = (struct lookup){0};
    EACH(entry, displaced) {
        const struct run *run = entry->value ? run_at(runs, entry->key) : NULL;

        if (run && runs_find(runs, run->start, run_end(run)))
            lookup_set(&runs->displaced, entry->key, true);
        else if (run)
            show(runs, entry->key);
    }
    lookup_clear(&displaced);
}
