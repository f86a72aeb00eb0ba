#include "flushes.h"

static void end_up_to(struct store *store, uint64_t sequence, int err)
{
    struct request *request;

    while ((request = TAILQ_FIRST(&store->flushes)) &&
           request->sequence <= sequence)
        request_finish(request, err);
}

static void flushed(void *context, int err)
{
    struct store *store = context;
    uint64_t sequence = store->flushing;

    store->flushing = 0;
    if (!err)
        store->journal.flushed = MAX(store->journal.flushed, sequence);
    end_up_to(store, sequence, err);
    store_kick(store);
    if (store->is_closing)
        condition_signal(&store->changed);
}

void flushes_add(struct request *request)
{
    struct store *store = request->store;

    request->sequence = store->journal.applied.sequence;
    request_queue_in(request, &store->flushes);
    store_kick(store);
}

void flushes_advance(struct store *store)
{
    end_up_to(store, store->journal.flushed, 0);
    if (!store->flushing && !TAILQ_EMPTY(&store->flushes)) {
        store->flushing = store->journal.applied.sequence;
        pool_flush(store->pool, flushed, store);
    }
}
