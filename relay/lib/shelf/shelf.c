#include "shelf.h"

static struct shelf *offered; /* The lowest cache first. */

void shelf_offer(struct shelf *shelf, const struct storm_stage *stage)
{
    shelf->backend = storm_stage_run(stage)->backend;
    shelf->next = offered;
    offered = shelf;
}

void shelf_withdraw(struct shelf *shelf)
{
    struct shelf **at = &offered;

    while (*at && *at != shelf)
        at = &(*at)->next;
    if (*at)
        *at = shelf->next;
}

struct shelf *shelf_above(const struct storm_stage *stage)
{
    struct shelf *shelf = offered;

    while (shelf && shelf->backend != storm_stage_run(stage)->backend)
        shelf = shelf->next;
    return shelf;
}

struct shelf *shelf_take(const struct storm_stage *stage)
{
    struct shelf *shelf = shelf_above(stage);

    if (!shelf || shelf->is_taken)
        return NULL;
    shelf->is_taken = true;
    return shelf;
}

void shelf_begin(struct shelf *shelf, uint32_t block_size,
                 shelf_checksum_fn *checksum)
{
    shelf->calls->begin(shelf, block_size, checksum);
}

void shelf_read(struct shelf *shelf, struct shelf_read *read)
{
    shelf->calls->read(shelf, read);
}

void shelf_fetched(struct shelf *shelf, struct shelf_fetch *fetch)
{
    shelf->calls->fetched(shelf, fetch);
}

void shelf_keep(struct shelf *shelf, const struct shelf_block *blocks,
                size_t count)
{
    shelf->calls->keep(shelf, blocks, count);
}

void shelf_forget(struct shelf *shelf, uint64_t place)
{
    shelf->calls->forget(shelf, place);
}

void shelf_classify(struct shelf *shelf, uint64_t place, uint32_t io_class,
                    uint32_t hints)
{
    shelf->calls->classify(shelf, place, io_class, hints);
}

void shelf_pause(struct shelf *shelf, shelf_paused_fn *done, void *context)
{
    shelf->calls->pause(shelf, done, context);
}

void shelf_resume(struct shelf *shelf)
{
    shelf->calls->resume(shelf);
}
