#include "life.h"

#include "store/fiber.h"

/* ---- Opening ---- */

static bool may_write(const struct dedup *dedup)
{
    const struct storm_disk *below = storm_stage_below(dedup->stage);

    return (dedup->run->purpose == STORM_TO_SERVE ||
            dedup->run->purpose == STORM_TO_FORMAT) &&
           !dedup->steward.is_salvage &&
           !(storm_disk_geometry(below)->flags & STORM_READ_ONLY);
}

static int open_store(struct dedup *dedup, struct storm_error *error)
{
    if (dedup->run->purpose == STORM_TO_FORMAT)
        return store_format(dedup->steward.store,
                            &(struct pool_shape){.block_size = DEDUP_BLOCK},
                            dedup->steward.size, 0, error);
    return store_open(dedup->steward.store,
                      dedup->steward.is_salvage ? POOL_SALVAGE
                      : may_write(dedup)        ? 0
                                                : POOL_READ_ONLY,
                      error);
}

/* The format allows larger blocks, for disperse. */
static int check_shape(const struct dedup *dedup, struct storm_error *error)
{
    uint32_t size = pool_shape(store_pool(dedup->steward.store))->block_size;

    if (size == DEDUP_BLOCK)
        return 0;
    return storm_fail(error, EINVAL,
                      "the store has blocks of %u bytes, so it is not dedup's",
                      size);
}

static int open_volume(struct dedup *dedup, struct storm_error *error)
{
    if (open_store(dedup, error) < 0 || check_shape(dedup, error) < 0 ||
        steward_open(&dedup->steward, error) < 0)
        return -error->code;
    if (may_write(dedup))
        index_start(dedup->sifter.index);
    return 0;
}

struct opening {
    struct dedup *dedup;
    struct storm_geometry *exported;
    struct storm_error *error;
    int err;
};

static void open_on_fiber(void *context)
{
    struct opening *opening = context;
    struct dedup *dedup = opening->dedup;

    opening->err = open_volume(dedup, opening->error);
    if (!opening->err)
        *opening->exported = store_geometry(dedup->steward.volume);
    storm_stage_hand_back(dedup->stage);
}

static void open_on_loop(void *opening)
{
    fiber_start(open_on_fiber, opening);
}

int dedup_open(void *self, struct storm_geometry *exported,
               struct storm_error *error)
{
    struct opening opening = {self, exported, error, 0};

    storm_stage_hand_over(opening.dedup->stage, open_on_loop, &opening);
    return opening.err;
}

/* ---- Stopping ---- */

void dedup_stop(void *self)
{
    struct dedup *dedup = self;

    pool_give_up(store_pool(dedup->steward.store));
    index_stop(dedup->sifter.index);
}
