#include "batch.h"

#include "flushes.h"

/* A request with so many blocks is worth keeping in one piece. */
#define BULK_BLOCKS 8

struct batch {
    struct store *store;
    struct plan plan;
    unsigned open_writes;
    int err;
    bool is_crowded;
    STAILQ_ENTRY(batch) link;

    /* The blocks that got new places, and their twins if they may be shared. */
    size_t placed;
    struct pool_block *blocks;
    struct twin *twins;
};

static void written(void *context, int err)
{
    struct batch *batch = context;

    if (!batch->err)
        batch->err = err;
    if (!--batch->open_writes)
        store_kick(batch->store);
}

/* ---- Sending ---- */

/* A row is written once, whole. Blocks that would not fill one ride in the
 * record instead, if they fit. */
static size_t blocks_to_place(const struct store *store,
                              const struct plan *plan)
{
    struct record record = {
        .entry_count = plan->pieces,
        .payload_count = plan->blocks % space_width(&store->space),
    };

    if (record_size(&record, store->shape->block_size) >
        journal_record_limit(&store->journal))
        return plan->blocks;
    return plan->blocks - record.payload_count;
}

static bool is_bulk(const struct part *part)
{
    return part->count >= BULK_BLOCKS;
}

/* Small writes that meet on a member take one command if they are neighbours
 * there. A store that shares blocks would rather fill its gaps. */
static void expect_crowd(struct batch *batch)
{
    struct store *store = batch->store;
    size_t blocks = 0;

    EACH(part, batch->plan.parts)
        blocks += is_bulk(part) ? 0 : part->count;
    batch->is_crowded =
        blocks > space_row_blocks(&store->space) && !store->config.sharing.sift;
    if (batch->is_crowded)
        space_expect(&store->space, blocks);
}

static void place(struct batch *batch, const struct part *part,
                  struct store_piece *piece, struct hand *hand)
{
    struct store *store = batch->store;
    struct twin *twin = &batch->twins[batch->placed];

    piece->pointer.address =
        space_place(&store->space, hand, batch->is_crowded || is_bulk(part));
    if (!piece->pointer.address)
        abort(); /* The plan has counted the room. */
    batch->blocks[batch->placed++] = (struct pool_block){
        .pointer = piece->pointer,
        .data = (void *)piece->data,
        .tag = part->request->tag,
    };
    twin->piece = is_shareable(part->request) ? piece : NULL;
    if (twin->piece)
        twins_add(&store->twins, twin);
}

static void add_entry(struct batch *batch, const struct part *part,
                      struct store_piece *piece, struct hand *hand,
                      size_t to_place)
{
    struct store *store = batch->store;
    uint32_t block_size = store->shape->block_size;
    struct entry entry = {
        .volume = part->request->volume,
        .tag = part->request->tag,
        .block = piece->block,
        .count = piece->count,
    };

    if (piece->data && !piece->pointer.address && is_shareable(part->request))
        piece->pointer.address = twins_find(&store->twins, piece, block_size);
    if (piece->pointer.address) {
        space_keep(&store->space, piece->pointer.address);
        store->counters.shared_blocks++;
    } else if (piece->data && batch->placed < to_place) {
        place(batch, part, piece, hand);
    } else if (piece->data) {
        entry.payload = duplicate(piece->data, block_size);
        batch->plan.nodes++;
    }
    if (piece->pointer.address)
        entry.pointer = piece->pointer;
    PUSH(store->log.entries, entry);
}

void batch_send(struct store *store, const struct plan *plan)
{
    size_t to_place = blocks_to_place(store, plan);
    size_t first_entry = store->log.entries.count;
    struct hand hand = {0};
    struct batch *batch =
        storm_allocate(sizeof *batch + to_place * (sizeof *batch->blocks +
                                                   sizeof *batch->twins));

    *batch = (struct batch){.store = store, .plan = *plan};
    batch->blocks = (void *)(batch + 1);
    batch->twins = (void *)(batch->blocks + to_place);
    expect_crowd(batch);
    EACH(part, plan->parts) {
        if (is_bulk(part))
            space_expect(&store->space, part->count);
        for (size_t i = 0; i < part->count; i++)
            add_entry(batch, part, &part->pieces[i], &hand, to_place);
    }
    store->nodes_in_flight += batch->plan.nodes;
    STAILQ_INSERT_TAIL(&store->batches, batch, link);

    batch->open_writes = batch->placed ? 2 : 1;
    journal_append(&store->journal, &batch->plan.seat,
                   store->log.entries.at + first_entry, plan->pieces, written,
                   batch);
    if (batch->placed)
        pool_write(store->pool, batch->blocks, batch->placed, 0, written,
                   batch);
}

/* ---- Applying ---- */

/* Those behind it may share its blocks, so they fail with it. Its places stay
 * unsettled, for the pool may still write them. */
static void make_void(struct batch *batch)
{
    struct log *log = &batch->store->log;

    for (size_t i = 0; i < batch->plan.pieces; i++)
        log->entries.at[log->applied + i].is_void = true;
    for (struct batch *later = batch; (later = STAILQ_NEXT(later, link));)
        if (!later->err)
            later->err = batch->err;
}

static void settle_places(struct batch *batch)
{
    const struct store_sharing *sharing = &batch->store->config.sharing;

    for (size_t i = 0; i < batch->placed; i++) {
        struct twin *twin = &batch->twins[i];

        if (twin->piece)
            twins_remove(twin);
        if (batch->err)
            continue;
        space_written(&batch->store->space, batch->blocks[i].pointer.address);
        if (twin->piece && sharing->placed)
            sharing->placed(sharing->context, &batch->blocks[i]);
    }
    if (!batch->err)
        pool_offer(batch->store->pool, batch->blocks, batch->placed);
}

static void end_part(struct request *request, int err)
{
    request->open_parts--;
    if (err || request->err) {
        request_finish(request, err);
    } else if (request->open_parts || request->write.count) {
        return;
    } else if (request->io->flags & STORM_FUA) {
        request_release(request);
        flushes_add(request);
    } else {
        request_finish(request, 0);
    }
}

static void apply(struct store *store, struct batch *batch)
{
    struct log *log = &store->log;
    uint64_t step = store->config.limits.batch_blocks, before = log->blocks;

    if (batch->err)
        make_void(batch);
    log_apply(log, batch->plan.pieces);
    journal_apply(&store->journal, &batch->plan.seat);
    store->nodes_in_flight -= batch->plan.nodes;
    store->last_write_ms = storm_now();
    settle_places(batch);
    EACH(part, batch->plan.parts)
        end_part(part->request, batch->err);

    /* The fibers need not hear of every write. */
    if (!before || log->blocks / step != before / step ||
        store->journal.applied.sequence == store->awaited_sequence)
        condition_signal(&store->changed);
}

bool batches_apply(struct store *store)
{
    struct batch *batch;
    bool has_applied = false;

    while ((batch = STAILQ_FIRST(&store->batches)) && !batch->open_writes) {
        apply(store, batch);
        STAILQ_REMOVE_HEAD(&store->batches, link);
        CLEAR(batch->plan.parts);
        free(batch);
        has_applied = true;
    }
    return has_applied;
}
