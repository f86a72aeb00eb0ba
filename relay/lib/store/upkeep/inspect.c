#include "inspect.h"

#include "slices.h"
#include "store/basket.h"
#include "store/map/walk.h"

struct inspection {
    struct walk walk;
    struct store_findings *findings;
    store_loss_fn *lost;
    void *context;
    struct bits whole_rows; /* Their parity has been checked. */
    uint64_t pause_at;      /* Of the checked blocks. */
};

static void report(struct inspection *inspection, unsigned level,
                   const struct spot *spot, int err)
{
    const struct walk *walk = &inspection->walk;
    uint64_t size = walk->store->shape->block_size;
    struct store_loss loss = {.version = "", .is_map = level > 0, .err = err};

    inspection->findings->lost_blocks++;
    if (spot->owner != NO_VERSION) {
        const struct version *version = &walk->versions[spot->owner];

        loss.version = version->name;
        loss.offset = spot->first * size;
        loss.length =
            MIN(span_of(level) * size, excess(version->size, loss.offset));
    }
    if (inspection->lost)
        inspection->lost(inspection->context, &loss);
}

static void judge(struct inspection *inspection, unsigned level,
                  const struct basket *basket)
{
    const struct store *store = inspection->walk.store;
    struct store_findings *findings = inspection->findings;

    EACH(block, basket->blocks) {
        const struct spot *spot = basket_owner(basket, block);
        int err = block->err ?: spot->err;

        findings->checked_blocks++;
        findings->stray_blocks +=
            !cells_has(&store->space.used, store->shape, spot->pointer.address);
        if (err < 0)
            report(inspection, level, spot, err);
        else
            findings->damaged_blocks += block->is_damaged;
    }
}

/* A row is read whole, and a member blamed for it, only the first time. A node
 * is read again, for the walk may have had it from the cache. */
static void visit(struct walk *walk, unsigned level, struct spot *spots,
                  size_t count)
{
    struct inspection *inspection = CONTAINER(walk, struct inspection, walk);
    struct store *store = walk->store;
    struct basket fresh = {0}, known = {0};

    for (struct spot *spot = spots; spot < spots + count; spot++) {
        uint64_t row = address_row(spot->pointer.address);

        if (spot->first >= walk->start)
            basket_add(bits_has(&inspection->whole_rows, row) ? &known : &fresh,
                       spot->pointer, spot);
    }
    basket_read(&known, store, POOL_QUIET);
    basket_read(&fresh, store, POOL_WHOLE_ROWS);
    EACH(block, fresh.blocks)
        if (store->shape->parity && !block->err)
            bits_put(&inspection->whole_rows,
                     address_row(block->pointer.address), true);
    judge(inspection, level, &known);
    judge(inspection, level, &fresh);
    basket_clear(&known);
    basket_clear(&fresh);
    walk->is_paused |=
        inspection->findings->checked_blocks >= inspection->pause_at;
}

/* What no tree points to: the catalogue's pages, and the blocks of the log. */
static void inspect_the_rest(struct inspection *inspection,
                             const struct catalogue *catalogue)
{
    struct store *store = inspection->walk.store;
    uint64_t batch = store->config.limits.batch_blocks;
    entry_vector changes = log_changes(&store->log);
    VECTOR(struct spot) spots = {0};

    for (unsigned page = 1; page < catalogue->page_count; page++)
        if (catalogue->pages[page].address)
            PUSH(spots,
                 (struct spot){
                     .pointer = catalogue->pages[page],
                     .owner = NO_VERSION,
                     .err = catalogue->unread_pages >> page & 1 ? -EIO : 0,
                 });

    size_t pages = spots.count;
    EACH(change, changes)
        if (change->pointer.address)
            PUSH(spots, (struct spot){.pointer = change->pointer,
                                      .first = change->block,
                                      .owner = change->volume});
    CLEAR(changes);
    if (pages)
        visit(&inspection->walk, 1, spots.at, pages);
    for (size_t i = pages; i < spots.count && !store->is_closing; i += batch)
        visit(&inspection->walk, 0, spots.at + i, MIN(spots.count - i, batch));
    CLEAR(spots);
}

/* Each slice takes the trees as they are by then. What has changed behind it
 * was written since the inspection began. */
static int inspect_slice(struct inspection *inspection,
                         struct storm_error *error)
{
    struct walk *walk = &inspection->walk;
    struct catalogue catalogue;
    unsigned pin = store_pin(walk->store);

    catalogue_copy(&catalogue, &walk->store->catalogue);
    walk->versions = catalogue.versions;
    walk->version_count = catalogue_size(&catalogue);
    if (walk->next == 0)
        inspect_the_rest(inspection, &catalogue);

    int err = walk_run(walk, error);
    catalogue_clear(&catalogue);
    store_unpin(walk->store, pin);
    return err;
}

int inspect_store(struct store *store, uint64_t rate,
                  struct store_findings *findings, store_loss_fn *lost,
                  void *context, struct storm_error *error)
{
    struct pace pace = {.rate = rate};
    struct inspection inspection = {
        .walk = {.store = store, .end = MAX_BLOCKS, .visit = visit},
        .findings = findings,
        .lost = lost,
        .context = context,
    };
    int err = 0;

    *findings = (struct store_findings){0};
    while (!err && inspection.walk.next < MAX_BLOCKS) {
        uint64_t before = findings->checked_blocks;

        inspection.pause_at = before + slice_blocks(store, &pace);
        err = inspect_slice(&inspection, error);
        if (!err)
            err = slice_rest(store, &pace, findings->checked_blocks - before,
                             error);
    }
    bits_clear(&inspection.whole_rows);
    return err;
}

int store_check(struct store *store, struct store_findings *findings,
                store_loss_fn *lost, void *context, struct storm_error *error)
{
    int err = store_enter(store, error);

    if (err < 0)
        return err;
    err = inspect_store(store, 0, findings, lost, context, error);
    store_leave(store);
    return err;
}
