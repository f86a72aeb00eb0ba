#include "life.h"

#include <inttypes.h>

#include "store/fiber.h"

/* ---- Opening ---- */

static bool may_write(const struct dedup *dedup)
{
    const struct storm_disk *below = storm_stage_below(dedup->stage);

    return (dedup->run->purpose == STORM_TO_SERVE ||
            dedup->run->purpose == STORM_TO_FORMAT) &&
           !dedup->is_salvage &&
           !(storm_disk_geometry(below)->flags & STORM_READ_ONLY);
}

static int open_store(struct dedup *dedup, struct storm_error *error)
{
    if (dedup->run->purpose == STORM_TO_FORMAT)
        return store_format(dedup->store,
                            &(struct pool_shape){.block_size = DEDUP_BLOCK},
                            dedup->size, 0, error);
    return store_open(dedup->store,
                      dedup->is_salvage  ? POOL_SALVAGE
                      : may_write(dedup) ? 0
                                         : POOL_READ_ONLY,
                      error);
}

static int settle_size(struct dedup *dedup, struct storm_error *error)
{
    uint64_t size = store_geometry(dedup->volume).size;

    if (dedup->size && dedup->size < size)
        return storm_fail(error, EINVAL,
                          "size is less than the volume's %" PRIu64
                          " bytes, and a volume never shrinks",
                          size);
    /* A store that cannot be written is still worth reading. */
    if (dedup->size <= size ||
        pool_condition(store_pool(dedup->store), NULL) < 0)
        return 0;
    return store_grow(dedup->store, dedup->version, dedup->size, error);
}

static int open_volume(struct dedup *dedup, struct storm_error *error)
{
    if (open_store(dedup, error) < 0 ||
        store_attach(dedup->store, dedup->version, &dedup->volume, error) < 0 ||
        settle_size(dedup, error) < 0)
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
        *opening->exported = store_geometry(dedup->volume);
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

static void close_store(void *context)
{
    struct dedup *dedup = context;
    bool was_serving = dedup->volume;
    struct storm_error error;

    pool_give_up(store_pool(dedup->store));
    index_stop(dedup->sifter.index);
    if (dedup->volume)
        store_detach(dedup->volume);
    dedup->volume = NULL;
    if (store_close(dedup->store, &error) < 0 && was_serving)
        storm_stage_event(dedup->stage, STORM_WARNING, "unclean-stop",
                          STORM_FIELDS(STORM_TEXT("reason", error.message)));
    dedup->quiet(dedup->quiet_context);
}

void dedup_quiesce(void *self, storm_callback_fn *done, void *context)
{
    struct dedup *dedup = self;

    dedup->quiet = done;
    dedup->quiet_context = context;
    fiber_start(close_store, dedup);
}
