#include "submit.h"

#include "admission.h"
#include "batch.h"
#include "flushes.h"
#include "writes.h"

#define ABORT_WATCH_MS 200

/* ---- Reads ---- */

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
    request_finish(request, 0);
}

static void read_start(struct request *request)
{
    struct extent extent = extent_of(request->store, request->io);

    for (uint64_t block = extent.first; block < extent.end; block++)
        request_want(request, block, 1,
                     request_buffer(request, &extent, block));
    request->gather.done = read_gathered;
    gather_start(&request->gather, request->store, request->volume,
                 request->is_stream);
}

/* ---- Coming in ---- */

static int check(const struct store_volume *volume, const struct storm_io *io)
{
    struct storm_geometry geometry = store_geometry(volume);

    if (pool_condition(volume->store->pool, NULL) == -ESTALE)
        return -ESTALE;
    if (io->op == STORM_FLUSH)
        return 0;
    if (io->op > STORM_DISCARD || io->offset > geometry.size ||
        io->length > geometry.size - io->offset)
        return -EINVAL;
    if (io->op != STORM_READ && geometry.flags & STORM_READ_ONLY)
        return -EROFS;
    return 0;
}

static struct request *make_request(struct store_volume *volume,
                                    struct storm_io *io, int err)
{
    struct extent extent = extent_of(volume->store, io);

    if (err < 0 || io->op == STORM_FLUSH)
        return request_make(volume, io, 0, 0);
    if (io->op == STORM_READ)
        return request_make(volume, io, extent.end - extent.first, 0);
    return write_new(volume, io);
}

void store_submit(struct store_volume *volume, struct storm_io *io,
                  storm_done_fn *done, void *context)
{
    struct store *store = volume->store;
    int err = check(volume, io);
    struct request *request = make_request(volume, io, err);

    request->done = done;
    request->context = context;
    if (!store->watches_aborts)
        storm_timer_start(store->abort_watch, ABORT_WATCH_MS);
    store->watches_aborts = true;

    if (err < 0 || (!io->length && io->op != STORM_FLUSH))
        request_finish(request, err);
    else if (io->op == STORM_FLUSH)
        flushes_add(request);
    else if (io->op == STORM_READ)
        read_start(request);
    else
        write_start(request);
}

/* ---- Moving on ---- */

/* Sending comes before applying, so that a write still finds as a twin the
 * block that was not yet placed when the write was sifted. */
static void pump(void *context)
{
    struct store *store = context;

    admission_advance(store);
    if (batches_apply(store))
        admission_advance(store);
    flushes_advance(store);
    requests_answer(store);
}

/* False if it is with the pool or being sifted, and must come back first. */
static bool cancel(struct request *request)
{
    if (!request->queue && (!request->has_claim || request->claim.is_granted))
        return gather_cancel(&request->gather);
    request_finish(request, -ECANCELED);
    return true;
}

static void look_for_aborts(void *context)
{
    struct store *store = context;
    struct request *request = TAILQ_FIRST(&store->open);

    /* The end of one request may be the end of any other. */
    while (request) {
        if (storm_io_is_aborted(request->io) && cancel(request))
            request = TAILQ_FIRST(&store->open);
        else
            request = TAILQ_NEXT(request, open_link);
    }
    store->watches_aborts = !TAILQ_EMPTY(&store->open);
    if (store->watches_aborts)
        storm_timer_start(store->abort_watch, ABORT_WATCH_MS);
}

void requests_init(struct store *store)
{
    TAILQ_INIT(&store->open);
    TAILQ_INIT(&store->writes);
    TAILQ_INIT(&store->flushes);
    TAILQ_INIT(&store->answered);
    STAILQ_INIT(&store->batches);
    range_lock_init(&store->ranges);
    store->pump = storm_timer_new(pump, store);
    store->abort_watch = storm_timer_new(look_for_aborts, store);
}

void requests_destroy(struct store *store)
{
    storm_timer_free(store->pump);
    storm_timer_free(store->abort_watch);
    free(store->twins.buckets);
}
