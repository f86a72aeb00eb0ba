#include "life.h"

#include <stdio.h>

#include "store/fiber.h"

/* ---- Assembling ---- */

static int format(struct disperse *disperse, struct storm_error *error)
{
    const struct settings *settings = &disperse->settings;
    uint32_t flags = disperse->run->flags;
    struct pool_shape wanted = {
        .block_size = settings->block_size ?: 4 * KIB,
        .parity = settings->parity == ANY_PARITY ? 0 : settings->parity,
    };
    int err =
        store_format(disperse->steward.store, &wanted, disperse->steward.size,
                     flags & STORM_FORCED ? POOL_FORCE : 0, error);

    /* The format of a service above may have been cut short. The relay looks at
     * the volume itself, and refuses one that is not blank. */
    if (err == -EALREADY && flags & STORM_BELOW_DATA_OWNER)
        return store_open(disperse->steward.store, POOL_RESUME, error);
    return err;
}

/* An erase writes nothing until the services above have accepted their keys. */
static unsigned open_flags(const struct disperse *disperse)
{
    if (disperse->steward.is_salvage)
        return POOL_SALVAGE;
    if (disperse->run->purpose == STORM_TO_ERASE)
        return POOL_SALVAGE | POOL_TO_ERASE;
    return disperse->run->purpose == STORM_TO_SERVE ? 0 : POOL_READ_ONLY;
}

static int check_shape(const struct disperse *disperse,
                       struct storm_error *error)
{
    const struct settings *settings = &disperse->settings;
    const struct pool_shape *shape =
        pool_shape(store_pool(disperse->steward.store));

    if (settings->parity != ANY_PARITY && settings->parity != shape->parity)
        return storm_fail(error, EINVAL,
                          "the store was formatted with parity=%u, which "
                          "cannot change",
                          shape->parity);
    if (settings->block_size && settings->block_size != shape->block_size)
        return storm_fail(error, EINVAL,
                          "the store was formatted with block-size=%u, which "
                          "cannot change",
                          shape->block_size);
    return 0;
}

static int open_volume(struct disperse *disperse,
                       struct storm_geometry *geometry,
                       struct storm_error *error)
{
    int err =
        disperse->run->purpose == STORM_TO_FORMAT
            ? format(disperse, error)
            : store_open(disperse->steward.store, open_flags(disperse), error);

    if (err < 0 || check_shape(disperse, error) < 0 ||
        steward_open(&disperse->steward, error) < 0)
        return -error->code;
    *geometry = store_geometry(disperse->steward.volume);
    return 0;
}

/* What is left of a store that cannot be opened any more passes for blank. */
static int open_to_erase(struct disperse *disperse,
                         struct storm_geometry *geometry,
                         struct storm_error *error)
{
    int err = open_volume(disperse, geometry, error);

    if (err == -ENODATA)
        *geometry = (struct storm_geometry){.size = MIB, .block_size = 512};
    else if (err < 0)
        return err;
    geometry->flags &= ~STORM_READ_ONLY;
    disperse->erase = ERASE_AWAITED;
    return pool_check_erase(store_pool(disperse->steward.store), error);
}

static void assemble(void *context)
{
    struct disperse *disperse = context;
    struct storm_geometry geometry;
    struct storm_error error;
    int err = disperse->run->purpose == STORM_TO_ERASE
                  ? open_to_erase(disperse, &geometry, &error)
                  : open_volume(disperse, &geometry, &error);

    storm_stage_assembled(
        disperse->stage, &geometry,
        pool_shape(store_pool(disperse->steward.store))->identity,
        err < 0 ? &error : NULL);
}

void disperse_assemble(void *self)
{
    fiber_start(assemble, self);
}

/* ---- Erasing ---- */

static void erase(void *context)
{
    struct disperse *disperse = context;
    struct storm_error error;
    int err = steward_erase(&disperse->steward, &error);

    if (err < 0)
        fprintf(stderr, "%s\n", error.message);
    storm_io_complete(disperse->erase_request, err);
}

/* The relay erases by writing over the volume's ends, one request at a time. In
 * a store that would leave the old blocks, so its first write erases them all.
 */
void disperse_submit_to_erase(struct disperse *disperse, struct storm_io *io)
{
    if (io->op == STORM_READ && disperse->steward.volume) {
        store_submit(disperse->steward.volume, io, NULL, NULL);
    } else if (io->op == STORM_WRITE && disperse->erase == ERASE_AWAITED) {
        disperse->erase = ERASE_BEGUN;
        disperse->erase_request = io;
        fiber_start(erase, disperse);
    } else {
        if (io->op == STORM_READ)
            memset(io->data, 0, io->length);
        storm_io_complete(io, 0);
    }
}
