#include "admission.h"

#include "batch.h"
#include "store/upkeep/checkpoint.h"

/* ---- Sifting ---- */

bool store_may_share(const struct store *store, uint64_t address)
{
    const struct space *space = &store->space;

    return pool_has_address(store->pool, address) &&
           cells_has(&space->used, store->shape, address) &&
           !cells_has(&space->writing, store->shape, address);
}

void store_sifted(struct store_write *write)
{
    struct request *request = CONTAINER(write, struct request, write);

    request_queue_in(request, &request->store->writes);
    store_kick(request->store);
}

void admission_add(struct request *request)
{
    const struct store_sharing *sharing = &request->store->config.sharing;

    request->sifted_at = request->store->sweeps;
    if (is_shareable(request))
        sharing->sift(sharing->context, &request->write);
    else
        store_sifted(&request->write);
}

/* A place that was fit to share may have been freed since. Returns whether the
 * request had any. */
static bool drop_stale_shares(struct request *request)
{
    bool has_dropped = false;

    if (request->sifted_at == request->store->sweeps)
        return false;
    for (size_t i = 0; i < request->write.count; i++) {
        has_dropped |= request->write.pieces[i].pointer.address != 0;
        request->write.pieces[i].pointer.address = 0;
    }
    request->sifted_at = request->store->sweeps;
    return has_dropped;
}

/* ---- Room ---- */

/* Adds as many of the request's pieces as there is room for. */
static size_t take_pieces(struct plan *plan, const struct request *request,
                          size_t most)
{
    struct store *store = request->store;
    const struct store_piece *pieces = request->write.pieces;
    int64_t data_room = 0, hole_room = 0;
    size_t taken = 0;

    for (; taken < MIN(request->write.count, most); taken++) {
        const struct store_piece *piece = &pieces[taken];
        uint64_t nodes = plan->nodes;
        int64_t blocks =
            plan->blocks + (piece->data && !piece->pointer.address);

        if (!taken || piece->count > 1 || piece->block % FANOUT == 0) {
            nodes += NODES_PER_ENTRY;
            data_room = store_room(store, FOR_DATA, nodes);
            hole_room = store_room(store, FOR_HOLES, nodes);
        }
        if (blocks > (piece->data ? data_room : hole_room))
            break;
        plan->nodes = nodes;
        plan->blocks = blocks;
        if (piece->data)
            store->placed_at = store->clock + 1;
    }
    plan->pieces += taken;
    return taken;
}

/* It waits for the collector, unless that has had a try since the request
 * began to wait, and no data has found room since that try began. */
static void starve(struct request *request)
{
    struct store *store = request->store;

    if (!request->starved_at)
        request->starved_at = store->clock;
    if (store->reclaimed_at < MAX(request->starved_at, store->placed_at)) {
        store->is_starved = true;
        condition_signal(&store->changed);
        return;
    }
    /* A repair borrows the room that is kept for holes, and gives it back. */
    if (store->is_repairing && !request->write.pieces->data) {
        request->starved_at = 0;
        return;
    }
    if (!store_has_refused(store))
        store_event(store, STORM_CRITICAL, "space-full",
                    STORM_FIELDS(STORM_NUMBER("capacity_bytes",
                                              store_capacity(store) *
                                                  store->shape->block_size)));
    store->refused_at = store->clock;
    request_finish(request, -ENOSPC);
}

/* ---- Planning ---- */

static void consider(struct plan *plan, struct request *request, size_t most)
{
    if (storm_io_is_aborted(request->io)) {
        request_finish(request, -ECANCELED);
        return;
    }
    /* One that has parts in flight could end while it was being sifted. */
    if (drop_stale_shares(request) && !request->open_parts) {
        request_queue_in(request, NULL);
        admission_add(request);
        return;
    }

    struct store_write *write = &request->write;
    size_t count = take_pieces(plan, request, most - plan->pieces);
    if (!count) {
        starve(request);
        return;
    }

    PUSH(plan->parts, (struct part){request, write->pieces, count});
    request->open_parts++;
    request->starved_at = 0;
    write->pieces += count;
    write->count -= count;
    if (!write->count)
        request_queue_in(request, NULL);
}

static size_t most_pieces(const struct store *store)
{
    const struct store_limits *limits = &store->config.limits;

    if (store->log.nodes >= limits->dirty_nodes)
        return 0;
    return MIN(excess(limits->log_entries, store->log.entries.count),
               journal_record_limit(&store->journal) / 2 / RECORD_ENTRY_SIZE);
}

/* 0 if a batch may go, -EAGAIN if writes must wait, or else their error. */
static int begin_plan(struct store *store, struct plan *plan)
{
    int err = pool_condition(store->pool, NULL);

    if (err < 0)
        return err;
    if (store->journal.is_open && most_pieces(store) &&
        journal_find_seat(&store->journal, &plan->seat))
        return 0;
    /* It takes a checkpoint. */
    if (storm_now() < store->retry_ms)
        return -store->troubles[JOB_CHECKPOINT].code;
    return -EAGAIN;
}

/* Returns whether it sent one. */
static bool send_batch(struct store *store)
{
    struct plan plan = {0};
    struct request *request, *next;
    int err = begin_plan(store, &plan);

    if (err == -EAGAIN)
        return false;

    /* Ending or sifting one request only ever adds others at the end. */
    size_t most = most_pieces(store);
    for (request = TAILQ_FIRST(&store->writes);
         request && (err || plan.pieces < most); request = next) {
        next = TAILQ_NEXT(request, link);
        if (err)
            request_finish(request, err);
        else
            consider(&plan, request, most);
    }
    if (!plan.pieces)
        return false;
    store->clock++;
    store->last_write_ms = storm_now();
    batch_send(store, &plan);
    return true;
}

void admission_advance(struct store *store)
{
    while (!TAILQ_EMPTY(&store->writes) && send_batch(store))
        continue;
    if (!store->is_checkpointing && checkpoint_is_pressing(store))
        condition_signal(&store->changed);
}
