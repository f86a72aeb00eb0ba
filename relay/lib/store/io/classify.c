#include "classify.h"

#include "store/map/peek.h"

/* The rest of a longer range would hold up the loop. */
#define MOST_BLOCKS (UINT64_C(1) << 20)

/* Neighbours on a member that get the same tag. */
struct stretch {
    uint64_t address, count;
    struct tag tag;
};

static void end_stretch(struct pool *pool, struct stretch *stretch)
{
    if (stretch->count)
        pool_retag(pool, stretch->address, stretch->count, stretch->tag);
    stretch->count = 0;
}

static void add_place(struct pool *pool, struct stretch *stretch,
                      uint64_t address, struct tag tag)
{
    if (!address)
        return;
    if (address != stretch->address + address_of(0, stretch->count, 0) ||
        !same_tag(tag, stretch->tag))
        end_stretch(pool, stretch);
    if (!stretch->count++)
        *stretch = (struct stretch){address, 1, tag};
}

/* For blocks under one leaf. */
static void retag(struct request *request, uint64_t first, uint64_t end,
                  struct stretch *stretch)
{
    struct store *store = request->store;
    unsigned volume = request->volume, pin = store_pin(store);
    struct ancestry ancestry = peek_ancestry(store, volume, first, pin);

    for (uint64_t block = first; block < end; block++) {
        struct pointer pointer = store_peek(store, position_of(volume, block));
        struct tag tag = request->tag;

        if (!log_retag(&store->log, volume, block, tag))
            tag = tag_by_ancestry(&ancestry, tag, block, pointer);
        add_place(store->pool, stretch, pointer.address, tag);
    }
    store_unpin(store, pin);
}

/* A late class is for blocks that have just passed, so what leads to them is in
 * memory as a rule. The rest keep the class that they have. */
void classify_start(struct request *request)
{
    struct store *store = request->store;
    struct extent extent = extent_of(store, request->io);
    uint64_t last = MIN(extent.end, extent.first + MOST_BLOCKS);
    struct stretch stretch = {0};

    for (uint64_t first = extent.first, end; first < last; first = end) {
        end = MIN(last, first + FANOUT - first % FANOUT);
        if (!peek_knows_leaf(store, request->volume, first))
            continue;
        if (pool_has_listener(store->pool))
            retag(request, first, end, &stretch);
        request_tell_passed(request, first, end);
    }
    end_stretch(store->pool, &stretch);
    request_finish(request, 0);
}
