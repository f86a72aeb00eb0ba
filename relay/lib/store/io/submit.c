#include "submit.h"

#include "admission.h"
#include "batch.h"
#include "classify.h"
#include "flushes.h"
#include "reads.h"
#include "writes.h"

#define WATCH_MS 200

/* ---- Coming in ---- */

static int check(const struct store_volume *volume, const struct storm_io *io)
{
    struct storm_geometry geometry = store_geometry(volume);

    if (store_is_fenced(volume->store))
        return -ESTALE;
    if (io->op == STORM_FLUSH)
        return 0;
    if (io->op > STORM_CLASSIFY || io->offset > geometry.size ||
        io->length > geometry.size - io->offset)
        return -EINVAL;
    if (io->op != STORM_READ && io->op != STORM_CLASSIFY &&
        geometry.flags & STORM_READ_ONLY)
        return -EROFS;
    return 0;
}

static struct request *make_request(struct store_volume *volume,
                                    struct storm_io *io, int err)
{
    if (err < 0 || io->op == STORM_FLUSH || io->op == STORM_CLASSIFY)
        return request_make(volume, io, 0, 0);
    return io->op == STORM_READ ? read_new(volume, io) : write_new(volume, io);
}

void store_submit(struct store_volume *volume, struct storm_io *io,
                  storm_done_fn *done, void *context)
{
    struct store *store = volume->store;
    int err = check(volume, io);
    struct request *request = make_request(volume, io, err);

    request->done = done;
    request->context = context;
    if (!store->is_watching)
        storm_timer_start(store->watch, WATCH_MS);
    store->is_watching = true;

    if (err < 0 || (!io->length && io->op != STORM_FLUSH))
        request_finish(request, err);
    else if (io->op == STORM_FLUSH)
        flushes_add(request);
    else if (io->op == STORM_READ)
        read_start(request);
    else if (io->op == STORM_CLASSIFY)
        classify_start(request);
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

/* For what nobody calls back about: aborts, and the lease. */
static void watch(void *context)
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
    store->is_watching = !TAILQ_EMPTY(&store->open);
    if (store->is_watching)
        storm_timer_start(store->watch, WATCH_MS);
    reads_advance(store);
}

void requests_init(struct store *store)
{
    TAILQ_INIT(&store->open);
    TAILQ_INIT(&store->writes);
    TAILQ_INIT(&store->flushes);
    TAILQ_INIT(&store->unvouched);
    TAILQ_INIT(&store->answered);
    STAILQ_INIT(&store->batches);
    range_lock_init(&store->ranges);
    store->pump = storm_timer_new(pump, store);
    store->watch = storm_timer_new(watch, store);
}

void requests_destroy(struct store *store)
{
    storm_timer_free(store->pump);
    storm_timer_free(store->watch);
    free(store->twins.buckets);
}
