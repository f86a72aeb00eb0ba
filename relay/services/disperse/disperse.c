/* The disperse service: a store whose members are the relay's legs. The work is
 * done in lib/store; this reads the options, and tells what goes on. */
#include "life.h"
#include "options.h"
#include "shelf/shelf.h"
#include "status.h"

static void disperse_destroy(void *self)
{
    struct disperse *disperse = self;

    if (disperse->steward.store)
        store_free(disperse->steward.store);
    leakage_free(disperse->leakage);
    free(disperse);
}

static void disperse_stop(void *self)
{
    leakage_stop(((struct disperse *)self)->leakage);
}

static struct store *new_store(struct disperse *disperse)
{
    const struct settings *settings = &disperse->settings;
    uint64_t patience = disperse->run->patience_ms;

    /* No guest waits, but a person does. */
    if (disperse->run->purpose != STORM_TO_SERVE ||
        disperse->steward.is_salvage)
        patience = MIN(patience, settings->timeout_ms);
    return store_new(&(struct store_config){
        .stage = disperse->stage,
        .pool = {.timeout_ms = settings->timeout_ms,
                 .patience_ms = patience,
                 .shelf = shelf_take(disperse->stage),
                 .changed = steward_pool_changed,
                 .member_changed = disperse_member_changed,
                 .context = disperse},
        .rebuild_rate = settings->rebuild_rate,
        .memory = disperse->steward.memory,
        .ceiling = disperse->steward.ceiling,
    });
}

static int disperse_create(struct storm_stage *stage, void **self,
                           struct storm_error *error)
{
    struct disperse *disperse = NEW(struct disperse);

    disperse->stage = stage;
    disperse->run = storm_stage_run(stage);
    if (disperse_read_settings(disperse, error) < 0)
        goto failed;
    disperse->steward.store = new_store(disperse);
    disperse->steward.has_legs = true;
    disperse->steward.stop = disperse_stop;
    if (disperse_read_members(disperse, error) < 0)
        goto failed;
    *self = disperse;
    return 0;

failed:
    disperse_destroy(disperse);
    return -error->code;
}

static void disperse_submit(void *self, struct storm_io *io)
{
    struct disperse *disperse = self;

    if (disperse->erase != ERASE_NONE)
        disperse_submit_to_erase(disperse, io);
    else
        store_submit(disperse->steward.volume, io, NULL, NULL);
}

const struct storm_service storm_disperse = {
    STORM_ABI,
    .name = "disperse",
    .description = "Scatters the volume's blocks over several, with parity.",
    .options = disperse_options,
    .ops = STORE_OPS,
    .traits = STORM_KEEPS_FORMAT | STORM_TRANSFORMS,
    .create = disperse_create,
    .assemble = disperse_assemble,
    .start = steward_start,
    .submit = disperse_submit,
    .resize = steward_resize,
    .quiesce = steward_quiesce,
    .status = disperse_status,
    .command = disperse_command,
    .open_version = steward_open_version,
    .close_version = steward_close_version,
    .destroy = disperse_destroy,
};
