#include "gather.h"

#include "store/map/peek.h"

static void end(struct gather *gather, int err)
{
    store_unpin(gather->store, gather->seek.pin);
    gather->done(gather, err);
}

static void blocks_read(void *context, int err)
{
    struct gather *gather = context;

    store_note_damage(gather->store, gather->reads, gather->read_count);
    end(gather, err);
}

static void settle(struct gather *gather, struct want *want,
                   struct pointer pointer, const void *payload, struct tag tag)
{
    uint32_t block_size = gather->store->shape->block_size;

    want->is_settled = true;
    if (!want->buffer)
        return;
    if (payload)
        memcpy(want->buffer, payload, block_size);
    else if (!pointer.address)
        memset(want->buffer, 0, block_size);
    else
        gather->reads[gather->read_count++] = (struct pool_block){
            .pointer = pointer, .data = want->buffer, .tag = tag};
}

/* Settles the want that was sought, and those that follow it in its leaf. */
static void use_node(struct gather *gather)
{
    const struct seek *seek = &gather->seek;
    struct ancestry ancestry = {0};

    if (seek->node && gather->wants[gather->next].buffer)
        ancestry = peek_ancestry(gather->store, gather->volume, seek->block,
                                 seek->pin);
    do {
        struct want *want = &gather->wants[gather->next++];
        struct pointer pointer = {0};

        if (seek->node)
            pointer = seek->node->children[child_index(1, want->block)];
        if (!want->is_settled)
            settle(
                gather, want, pointer, NULL,
                tag_by_ancestry(&ancestry, gather->tag, want->block, pointer));
    } while (seek->goal == 1 && gather->next < gather->count &&
             gather->wants[gather->next].block / FANOUT ==
                 seek->block / FANOUT);
}

static void go_on(struct gather *gather)
{
    while (gather->next < gather->count) {
        const struct want *want = &gather->wants[gather->next];

        if (want->is_settled) {
            gather->next++;
            continue;
        }
        gather->seek.block = want->block;
        gather->seek.goal = want->goal;
        if (!nodes_seek(gather->store, gather->tree, &gather->seek))
            return;
        use_node(gather);
    }
    if (gather->read_count)
        pool_read(gather->store->pool, gather->reads, gather->read_count,
                  gather->tie->flags & STORM_UNCACHED ? 0 : POOL_CACHED,
                  gather->tie, blocks_read, gather);
    else
        end(gather, 0);
}

static void found(struct seek *seek)
{
    struct gather *gather = CONTAINER(seek, struct gather, seek);

    if (seek->err) {
        end(gather, seek->err);
    } else {
        use_node(gather);
        go_on(gather);
    }
}

/* The log is asked about every block first. A checkpoint may empty it later,
 * and what it held is not in the tree that was taken here. */
void gather_start(struct gather *gather, struct store *store, unsigned volume,
                  bool reads_ahead)
{
    gather->store = store;
    gather->volume = volume;
    gather->tree = store->catalogue.versions[volume].tree;
    gather->seek = (struct seek){
        .pin = store_pin(store),
        .reads_ahead = reads_ahead,
        .found = found,
    };
    for (size_t i = 0; i < gather->count; i++) {
        struct want *want = &gather->wants[i];
        const struct entry *entry = log_find(&store->log, volume, want->block);

        if (entry)
            settle(gather, want, entry->pointer, entry->payload, gather->tag);
    }
    go_on(gather);
}

bool gather_cancel(struct gather *gather)
{
    if (!gather->seek.is_waiting)
        return false;
    nodes_cancel_seek(&gather->seek);
    end(gather, -ECANCELED);
    return true;
}
