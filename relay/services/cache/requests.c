#include "requests.h"

/* ---- Reads ---- */

struct read {
    struct cache *cache;
    struct storm_io *io;
    bool is_ahead;
    uint8_t *pages; /* The request's own data, if that is whole pages. */
    struct shelf_read lookup;
    struct shelf_block blocks[];
};

static void fetched(void *context, struct storm_io *span, int err)
{
    struct shelf_fetch *fetch = context;

    for (size_t i = 0; i < fetch->count; i++) {
        struct shelf_block *block = fetch->blocks[i];
        const uint8_t *page =
            (uint8_t *)span->data + (block->place * PAGE - span->offset);

        block->err = err;
        if (!err && page != block->data)
            memcpy(block->data, page, PAGE);
    }
    storm_io_free(span);
    lookup_fetched(fetch);
}

/* One command, since reading the pages in between costs less than a seek. */
static void fetch_pages(struct shelf_fetch *fetch)
{
    const struct read *read = CONTAINER(fetch->read, struct read, lookup);
    const struct shelf_block *first = fetch->blocks[0];
    uint64_t count = fetch->blocks[fetch->count - 1]->place + 1 - first->place;
    struct storm_io *span =
        storm_io_new(STORM_READ, first->place * PAGE, count * PAGE,
                     count == fetch->count ? first->data : NULL);

    span->io_class = read->io->io_class;
    span->hints = read->io->hints;
    storm_io_tie(span, read->io);
    storm_io_submit(read->cache->lower, span, fetched, fetch);
}

static void prefetched(void *context, struct storm_io *io, int err)
{
    struct cache *cache = context;

    ahead_end(&cache->ahead, io);
    if (cache->ahead.ended && !cache->ahead.open_count)
        cache->ahead.ended(cache);
}

static void looked_up(struct shelf_read *lookup)
{
    struct read *read = CONTAINER(lookup, struct read, lookup);
    struct storm_io *io = read->io;
    bool is_widened = read->pages != io->data;
    int err = 0;

    for (size_t i = 0; i < lookup->count && !err; i++)
        err = read->blocks[i].err;
    if (is_widened && !err)
        memcpy(io->data, read->pages + io->offset % PAGE, io->length);
    if (is_widened)
        free(read->pages);

    if (read->is_ahead)
        prefetched(read->cache, io, err);
    else if (is_widened && err == -EIO) /* The bad sector may be another. */
        storm_io_forward(read->cache->lower, io);
    else
        storm_io_complete(io, err);
    free(read);
}

static uint64_t end_page(const struct storm_io *io)
{
    return howmany(io->offset + io->length, PAGE);
}

static void look_up(struct cache *cache, struct storm_io *io, bool is_ahead)
{
    uint64_t first = io->offset / PAGE, count = end_page(io) - first;
    struct read *read =
        storm_allocate(sizeof *read + count * sizeof *read->blocks);

    *read = (struct read){
        .cache = cache,
        .io = io,
        .is_ahead = is_ahead,
        .pages = io->length == count * PAGE ? io->data
                                            : storm_allocate(count * PAGE),
        .lookup = {read->blocks, count, io, fetch_pages, looked_up},
    };
    for (size_t i = 0; i < count; i++)
        read->blocks[i] = (struct shelf_block){.place = first + i,
                                               .data = read->pages + i * PAGE,
                                               .io_class = io->io_class,
                                               .hints = io->hints};
    lookup_start(&cache->lookups, &read->lookup, is_ahead);
}

struct uncached {
    struct cache *cache;
    struct storm_io *io;
};

/* Its maker may act on what it has found, and should find that again. */
static void drop_what_differs(void *context, struct storm_io *clone, int err)
{
    struct uncached *uncached = context;
    struct blocks *blocks = &uncached->cache->blocks;
    struct storm_io *io = uncached->io;

    for (uint64_t page = io->offset / PAGE; page < end_page(io); page++) {
        uint64_t at = page * PAGE - io->offset;
        bool is_whole = page * PAGE >= io->offset && at + PAGE <= io->length;

        if (err || !is_whole ||
            !blocks_has(blocks, page, (uint8_t *)io->data + at))
            blocks_forget(blocks, page, page + 1);
    }
    storm_io_free(clone);
    free(uncached);
    storm_io_complete(io, err);
}

static void read_uncached(struct cache *cache, struct storm_io *io)
{
    struct uncached uncached = {cache, io};

    if (cache->blocks.is_by_place) {
        storm_io_forward(cache->lower, io);
        return;
    }

    struct storm_io *clone = storm_io_clone(io, false);
    storm_io_tie(clone, io);
    storm_io_submit(cache->lower, clone, drop_what_differs,
                    duplicate(&uncached, sizeof uncached));
}

static struct storm_io *plan_prefetch(struct cache *cache,
                                      const struct storm_io *io, uint64_t size)
{
    if (!blocks_can_keep(&cache->blocks) || file_is_slow(cache->blocks.file) ||
        !policy_wants(&cache->blocks.policy, label_of(io->io_class, io->hints)))
        return NULL;
    return ahead_of(&cache->ahead, io, size);
}

static void serve_read(struct cache *cache, struct storm_io *io)
{
    uint64_t size = storm_disk_geometry(cache->lower)->size;

    if (io->flags & STORM_UNCACHED) {
        read_uncached(cache, io);
        return;
    }

    struct storm_io *prefetch = plan_prefetch(cache, io, size);

    if (cache->blocks.is_by_place || !cache->blocks.is_on ||
        end_page(io) * PAGE > size)
        storm_io_forward(cache->lower, io);
    else
        look_up(cache, io, false);

    if (prefetch && cache->blocks.is_by_place)
        storm_io_submit(cache->lower, prefetch, prefetched, cache);
    else if (prefetch)
        look_up(cache, prefetch, true);
}

/* ---- Writes, zeroes and discards ---- */

struct write {
    struct cache *cache;
    struct storm_io *io;
    struct change change;
};

static void keep_whole_pages(struct cache *cache, const struct storm_io *io)
{
    for (uint64_t at = roundup(io->offset, PAGE);
         at + PAGE <= io->offset + io->length; at += PAGE)
        blocks_keep(&cache->blocks, at / PAGE,
                    (uint8_t *)io->data + (at - io->offset), 0,
                    label_of(io->io_class, io->hints));
}

static void changed(void *context, struct storm_io *clone, int err)
{
    struct write *write = context;
    struct storm_io *io = write->io;

    if (blocks_end_change(&write->cache->blocks, &write->change) && !err &&
        io->op == STORM_WRITE)
        keep_whole_pages(write->cache, io);
    storm_io_free(clone);
    free(write);
    storm_io_complete(io, err);
}

static void serve_change(struct cache *cache, struct storm_io *io)
{
    struct write *write = storm_allocate(sizeof *write);
    struct storm_io *clone = storm_io_clone(io, false);

    *write = (struct write){
        .cache = cache,
        .io = io,
        .change = {.first = io->offset / PAGE, .end = end_page(io)},
    };
    blocks_begin_change(&cache->blocks, &write->change);
    storm_io_tie(clone, io);
    storm_io_submit(cache->lower, clone, changed, write);
}

/* ---- All of them ---- */

void cache_submit(void *self, struct storm_io *io)
{
    struct cache *cache = self;

    if (cache->log && log_is_lost(cache->log)) {
        storm_io_complete(io, -EIO);
    } else if (io->op == STORM_READ) {
        serve_read(cache, io);
    } else if (io->op == STORM_CLASSIFY) {
        if (!cache->blocks.is_by_place)
            blocks_classify(&cache->blocks, io->offset / PAGE, end_page(io),
                            label_of(io->io_class, io->hints));
        storm_io_forward(storm_stage_below(cache->stage), io);
    } else if (io->op == STORM_FLUSH || cache->blocks.is_by_place) {
        storm_io_forward(cache->lower, io);
    } else {
        serve_change(cache, io);
    }
}

void requests_stop(struct cache *cache, storm_callback_fn *quiet)
{
    cache->ahead.ended = quiet;
    if (!cache->ahead.open_count)
        quiet(cache);
}
