#include "reads.h"

#define SOON_MS 20

static void answer(struct request *request)
{
    struct store *store = request->store;
    int err = pool_vouch(store->pool, request->began_ms);

    if (err != -EAGAIN) {
        request_finish(request, err);
    } else if (!request->queue) {
        if (TAILQ_EMPTY(&store->unvouched))
            storm_timer_start(store->watch, SOON_MS);
        request_queue_in(request, &store->unvouched);
    }
}

void reads_advance(struct store *store)
{
    struct request *request, *next;

    for (request = TAILQ_FIRST(&store->unvouched); request; request = next) {
        next = TAILQ_NEXT(request, link);
        answer(request);
    }
    if (!TAILQ_EMPTY(&store->unvouched))
        storm_timer_start(store->watch, SOON_MS);
}

static void copy_edge(struct request *request, const struct extent *extent,
                      uint64_t block)
{
    size_t in_block, in_data;

    if (!is_edge(extent, block))
        return;

    size_t length = request_overlap(request, block, &in_block, &in_data);
    memcpy((uint8_t *)request->io->data + in_data,
           request_buffer(request, extent, block) + in_block, length);
}

static void read_gathered(struct gather *gather, int err)
{
    struct request *request = CONTAINER(gather, struct request, gather);
    struct extent extent = extent_of(request->store, request->io);

    if (err < 0) {
        request_fail_unread(request, err);
        return;
    }
    copy_edge(request, &extent, extent.first);
    copy_edge(request, &extent, extent.end - 1);
    request_tell_passed(request, extent.first, extent.end);
    answer(request);
}

struct request *read_new(struct store_volume *volume, struct storm_io *io)
{
    struct extent extent = extent_of(volume->store, io);

    return request_make(volume, io, extent.end - extent.first, 0);
}

void read_start(struct request *request)
{
    struct extent extent = extent_of(request->store, request->io);

    for (uint64_t block = extent.first; block < extent.end; block++)
        request_want(request, block, 1,
                     request_buffer(request, &extent, block));
    request->began_ms = storm_now();
    request->gather.done = read_gathered;
    gather_start(&request->gather, request->store, request->volume,
                 request->is_stream);
}
