/* Asking the index: in memory, and on the store. */
#include "state.h"

struct search {
    struct index *index;
    uint64_t key;
    index_found_fn *found;
    void *context;
    unsigned open, count;
    struct probe {
        struct search *search;
        unsigned region;
        uint64_t address;
    } probes[MAX_RUNS]; /* Oldest run first. */
};

void index_prefetch(const struct index *index, uint64_t checksum)
{
    uint64_t key = index_key(index, checksum);

    recent_prefetch(&index->recent, key);
    if (index->trail.is_trodden)
        recent_prefetch(&index->trail.landmarks, key);
    EACH(run, index->runs)
        filter_prefetch(&(*run)->filter, key);
}

uint64_t index_recall(const struct index *index, uint64_t checksum)
{
    uint64_t key = index_key(index, checksum);

    return sheaf_find(&index->unsaved, key)
               ?: sheaf_find(&index->saving, key)
               ?: recent_find(&index->recent, key);
}

bool index_may_have(const struct index *index, uint64_t checksum)
{
    return index->believes_runs &&
           index_filters_pass(index, index_key(index, checksum));
}

static void suspect(struct index *index, unsigned region)
{
    EACH(run, index->runs)
        (*run)->is_suspect |= (*run)->region == region;
    condition_signal(&index->changed);
}

static void page_read(void *context, struct storm_io *io, int err)
{
    struct probe *probe = context;
    struct search *search = probe->search;
    uint64_t address = 0;

    if (!err)
        probe->address = run_page_find(io->data, search->key);
    else if (err != -ECANCELED)
        suspect(search->index, probe->region);
    storm_io_free(io);
    if (--search->open)
        return;
    for (unsigned i = 0; i < search->count; i++)
        address = search->probes[i].address ?: address;
    search->found(search->context, address);
    free(search);
}

/* A run may be retired meanwhile: a read sees the volume as it was sent. */
bool index_search(struct index *index, uint64_t checksum,
                  const struct storm_io *tie, index_found_fn *found,
                  void *context)
{
    if (!index_may_have(index, checksum))
        return false;

    struct search *search = storm_allocate(sizeof *search);
    *search = (struct search){.index = index,
                              .key = index_key(index, checksum),
                              .found = found,
                              .context = context};
    EACH(run, index->runs) {
        if (!filter_passes(&(*run)->filter, search->key))
            continue;

        struct probe *probe = &search->probes[search->count++];
        struct storm_io *io = storm_io_new(
            STORM_READ, run_offset(*run, search->key), INDEX_PAGE, NULL);

        *probe = (struct probe){search, (*run)->region, 0};
        search->open++;
        index->page_reads++;
        if (tie)
            storm_io_tie(io, tie);
        store_submit(index->hidden, io, page_read, probe);
    }
    return true;
}
