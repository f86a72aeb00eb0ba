#include "files.h"

struct mapped_file {
    uint64_t size;
    uint64_t slots[POOL_MAX_MEMBERS / 64]; /* A bit for each. */
    bool has_run;
};

struct file_run {
    uint64_t first, end; /* Blocks of the store. */
    size_t file;
};

static void note_file(void *context, const struct storm_file_info *info)
{
    struct file_map *map = context;

    PUSH(map->files, (struct mapped_file){.size = info->size});
}

static int note_extent(void *context, const struct storm_extent *extent)
{
    struct file_map *map = context;
    struct mapped_file *file = &map->files.at[map->files.count - 1];
    uint64_t start = extent->volume_offset + map->shift;
    uint64_t length =
        MIN(extent->length, excess(file->size, extent->file_offset));

    if (extent->unwritten || !length)
        return 0;
    file->has_run = true;
    PUSH(map->runs, (struct file_run){start / map->block_size,
                                      howmany(start + length, map->block_size),
                                      map->files.count - 1});
    return 0;
}

static int by_place(const void *left, const void *right)
{
    const struct file_run *a = left, *b = right;

    return ORDER(a->first, b->first) ?: ORDER(a->end, b->end);
}

/* Small files share a block. Runs that overlap by more are damage, and would
 * make the search slow. */
static void trim_overlaps(struct file_map *map)
{
    uint64_t last = 0;
    size_t kept = 0;

    EACH(run, map->runs) {
        run->first = MAX(run->first, last);
        if (run->first < run->end) {
            last = run->end - 1;
            map->runs.at[kept++] = *run;
        }
    }
    map->runs.count = kept;
}

void file_map_read(struct file_map *map, struct storm_disk *disk,
                   const atomic_bool *cancelled, struct coverage *coverage)
{
    census_take(&(struct census){disk, cancelled, note_file, note_extent, map},
                coverage);
    SORT(map->runs, by_place);
    trim_overlaps(map);
}

void file_map_place(struct file_map *map, uint64_t block, unsigned slot)
{
    const struct file_run *runs = map->runs.at;
    size_t count = map->runs.count;

    while (map->next_run < count && runs[map->next_run].end <= block)
        map->next_run++;
    for (size_t i = map->next_run; i < count && runs[i].first <= block; i++)
        map->files.at[runs[i].file].slots[slot / 64] |= UINT64_C(1)
                                                        << slot % 64;
}

/* Sizes are the guest's word, and a sparse file may have any. */
static void add_to(struct heap *heap, uint64_t size)
{
    heap->files++;
    heap->bytes += MIN(size, INT64_MAX - heap->bytes);
}

uint64_t file_map_count(const struct file_map *map, bool was_placed,
                        struct spread *spread)
{
    EACH(file, map->files) {
        uint64_t blocks = (file->size - 1) / map->block_size + 1;
        unsigned members = 0;

        for (unsigned i = 0; i < POOL_MAX_MEMBERS / 64; i++)
            members += __builtin_popcountll(file->slots[i]);
        if (was_placed ? !members : !file->has_run)
            continue;
        add_to(&spread->all, file->size);
        add_to(&spread->on[members], file->size);
        add_to(&spread->of[MIN(blocks, LONGEST_FILE)], file->size);
    }
    return map->files.count - spread->all.files;
}

void file_map_clear(struct file_map *map)
{
    CLEAR(map->files);
    CLEAR(map->runs);
}
