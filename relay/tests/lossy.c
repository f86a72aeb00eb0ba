/* Stands in for aborts, under a guest that cannot be made to send them. Below a
 * view it cancels some writes, before or after they have landed. Above, with
 * role=resend, it repeats them as an initiator would. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <storm/service.h>

#define ONE_IN 8

static struct storm_disk *below_resender;

static void landed_unanswered(void *io, struct storm_io *clone, int err)
{
    storm_io_free(clone);
    storm_io_complete(io, -ECANCELED);
}

static void cancel_some(struct storm_disk *below, struct storm_io *io)
{
    static unsigned seed;

    if (rand_r(&seed) % ONE_IN)
        storm_io_forward(below, io);
    else if (rand_r(&seed) % 2)
        storm_io_complete(io, -ECANCELED);
    else
        storm_io_submit(below, storm_io_clone(io, false), landed_unanswered,
                        io);
}

static void resend_if_cancelled(void *io, struct storm_io *clone, int err)
{
    if (err == -ECANCELED) {
        storm_io_submit(below_resender, clone, resend_if_cancelled, io);
        return;
    }
    storm_io_free(clone);
    storm_io_complete(io, err);
}

static void submit(void *stage, struct storm_io *io)
{
    struct storm_disk *below = storm_stage_below(stage);

    if (io->op == STORM_READ || io->op == STORM_FLUSH) {
        storm_io_forward(below, io);
    } else if (strcmp(storm_stage_option(stage, "role", 0), "resend")) {
        cancel_some(below, io);
    } else {
        below_resender = below;
        storm_io_submit(below, storm_io_clone(io, false), resend_if_cancelled,
                        io);
    }
}

const struct storm_service storm_plugin = {
    STORM_ABI,
    .name = "lossy",
    .options = STORM_OPTIONS(
        {.name = "role", .choices = "cancel|resend", .fallback = "cancel"}),
    .ops = STORM_ALL_OPS,
    .submit = submit,
};
