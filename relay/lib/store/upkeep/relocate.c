#include "relocate.h"

#include "checkpoint.h"
#include "slices.h"
#include "store/basket.h"
#include "store/map/walk.h"

struct relocation {
    struct walk walk;
    const struct cells *victims;
    enum room_for purpose;
    uint64_t slice_blocks;
    bool is_for_writes; /* Otherwise it gives way to one that lacks room. */
    bool is_cramped;

    /* Of the slice under way. */
    struct scribe *scribe;
    uint64_t moved, nodes;
};

/* A block takes room twice until its old row is freed, so half of what the
 * guest may use is left to it. Some goes to the nodes above the blocks. */
uint64_t relocate_budget(const struct store *store, enum room_for purpose)
{
    uint64_t room = excess(MAX(store_room(store, purpose, 0), 0),
                           MAX(store_room(store, FOR_DATA, 0), 0) / 2);

    return room - MIN(store->tally.nodes + NODES_PER_ENTRY, room / 2);
}

/* Whether it is to move, as one more beside those that were chosen already. */
static bool choose(struct relocation *relocation, struct pointer pointer,
                   size_t chosen)
{
    const struct walk *walk = &relocation->walk;

    if (!cells_has(relocation->victims, walk->store->shape, pointer.address))
        return false;
    relocation->is_cramped |=
        (walk->store->is_starved && !relocation->is_for_writes) ||
        store_room(walk->store, relocation->purpose, 0) <=
            (int64_t)(chosen + walk->held);
    return !relocation->is_cramped;
}

static void move_data(struct relocation *relocation, struct spot *spots,
                      size_t count)
{
    struct store *store = relocation->walk.store;
    struct basket basket = {0};

    for (struct spot *spot = spots; spot < spots + count; spot++)
        if (choose(relocation, spot->pointer, basket.blocks.count))
            basket_add(&basket, spot->pointer, spot);
    basket_read(&basket, store, POOL_QUIET);
    EACH(block, basket.blocks) {
        struct spot *spot = basket_owner(&basket, block);

        if (!block->err)
            spot->moved = scribe_put(relocation->scribe, block->data,
                                     store->shape->block_size, TAG_UNWANTED);
    }
    relocation->moved += basket.blocks.count;
    basket_clear(&basket);
}

static void move_nodes(struct relocation *relocation, struct spot *spots,
                       size_t count)
{
    for (struct spot *spot = spots; spot < spots + count; spot++) {
        if (spot->node &&
            (spot->is_altered || choose(relocation, spot->pointer, 0))) {
            spot->moved = nodes_write(relocation->scribe, spot->node);
            relocation->moved++;
        }
    }
    relocation->nodes += count;
}

static void visit(struct walk *walk, unsigned level, struct spot *spots,
                  size_t count)
{
    struct relocation *relocation = CONTAINER(walk, struct relocation, walk);

    if (level == 0)
        move_data(relocation, spots, count);
    else
        move_nodes(relocation, spots, count);
    walk->is_paused |= relocation->is_cramped ||
                       relocation->scribe->error.code ||
                       relocation->moved >= relocation->slice_blocks ||
                       relocation->nodes >= slice_limit(walk->store);
}

static void choose_pages(struct relocation *relocation, struct draft *draft)
{
    const struct pointer *pages = draft->catalogue.pages;
    size_t chosen = 0;

    for (unsigned page = 1; page < draft->catalogue.page_count; page++) {
        if (pages[page].address && choose(relocation, pages[page], chosen)) {
            draft->stale_pages |= UINT64_C(1) << page;
            chosen++;
        }
    }
}

static void move_slice(struct draft *draft, void *context)
{
    struct relocation *relocation = context;
    struct walk *walk = &relocation->walk;
    struct storm_error error;

    if (walk->next == 0)
        choose_pages(relocation, draft);
    scribe_drain(&draft->scribe); /* The walk reads what the merge wrote. */
    relocation->scribe = &draft->scribe;
    walk->versions = draft->catalogue.versions;
    walk->version_count = catalogue_size(&draft->catalogue);
    if (!draft->scribe.error.code && walk_run(walk, &error) < 0)
        scribe_fail(&draft->scribe, &error);
}

int relocate(struct store *store, const struct cells *victims,
             enum room_for purpose, struct storm_error *error)
{
    bool is_repair = purpose != FOR_COMPACTION;
    struct pace pace = {.rate = is_repair ? store->config.rebuild_rate : 0};
    struct relocation relocation = {
        .walk = {.store = store, .end = MAX_BLOCKS, .visit = visit},
        .victims = victims,
        .purpose = purpose,
        .is_for_writes = !is_repair && store->is_starved,
        .slice_blocks = slice_blocks(store, &pace),
    };
    struct amendment amendment = {.apply = move_slice, .context = &relocation};
    int err = 0;

    store->movers++;
    while (!err && relocation.walk.next < MAX_BLOCKS) {
        relocation.moved = relocation.nodes = 0;
        err = checkpoint_take(store, &amendment, error);
        if (err < 0)
            break;
        store->counters.moved_blocks += relocation.moved;
        if (is_repair && relocation.moved) {
            store->clock++;
            store->blocks_to_move =
                excess(store->blocks_to_move, relocation.moved);
        }
        if (relocation.is_cramped)
            err = storm_fail(error, ENOSPC,
                             "the store has no room to move blocks to");
        else
            err = slice_rest(store, &pace, relocation.moved, error);
    }
    store->movers--;
    return err;
}
