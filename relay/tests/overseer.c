/* A plugin that takes the back end, and hides none of its outages.
 *
 * It exports 8 MiB of the back end, or with file=PATH of that file. With
 * leg=URL it takes that too. The command "reset" resets the back end. With
 * wait=1 it is assembled only when the first attempt to connect has ended.
 */
#include <stdlib.h>

#include <storm/service.h>

#define SIZE (8 << 20)

struct overseer {
    struct storm_stage *stage;
    struct storm_disk *backend, *leg, *disk;
    bool is_waiting;
};

static void end_assembly(struct overseer *overseer,
                         const struct storm_error *error)
{
    overseer->is_waiting = false;
    storm_stage_assembled(overseer->stage,
                          &(struct storm_geometry){SIZE, 512, 0},
                          (const uint8_t[32]){1}, error);
}

static void changed(void *context)
{
    struct overseer *overseer = context;
    const struct storm_leg_state *state = storm_leg_state(overseer->backend);

    storm_stage_event(
        overseer->stage, STORM_INFO, "changed",
        STORM_FIELDS(STORM_TEXT("url", state->url),
                     STORM_NUMBER("now", storm_now()),
                     STORM_NUMBER("connected", state->is_connected),
                     STORM_TEXT("trouble", state->trouble.message)));
    if (overseer->is_waiting)
        end_assembly(overseer, NULL);
}

static void ignore(void *context)
{
}

static int create(struct storm_stage *stage, void **self,
                  struct storm_error *error)
{
    const char *url = storm_stage_option(stage, "leg", 0);
    struct storm_disk *backend = storm_stage_below(stage), *leg = NULL;
    uint64_t patience = 0;

    if (storm_stage_number(stage, "patience", 0, 3600, &patience, error) < 0 ||
        (url && storm_stage_add_leg(stage, url, &leg, error) < 0))
        return -error->code;

    struct overseer *overseer = *self = storm_allocate(sizeof *overseer);
    *overseer = (struct overseer){stage, backend, leg, backend, false};
    storm_leg_take(backend, patience * 1000, changed, overseer);
    if (leg)
        storm_leg_take(leg, 0, ignore, NULL);
    return 0;
}

static void assemble(void *self)
{
    struct overseer *overseer = self;
    struct storm_stage *stage = overseer->stage;
    const struct storm_run *run = storm_stage_run(stage);
    const char *path = storm_stage_option(stage, "file", 0);
    struct storm_error error;
    int err =
        path ? storm_stage_open_file(stage, path, SIZE, &overseer->disk, &error)
             : 0;

    storm_stage_event(stage, STORM_INFO, "run",
                      STORM_FIELDS(STORM_NUMBER("purpose", run->purpose),
                                   STORM_NUMBER("flags", run->flags),
                                   STORM_TEXT("choice", run->choice ?: "")));
    overseer->is_waiting = true;
    if (!storm_stage_option(stage, "wait", 0))
        end_assembly(overseer, err < 0 ? &error : NULL);
}

static void submit(void *self, struct storm_io *io)
{
    storm_io_forward(((struct overseer *)self)->disk, io);
}

static void quiesce(void *self, storm_callback_fn *done, void *context)
{
    storm_stage_event(((struct overseer *)self)->stage, STORM_INFO, "quiet",
                      NULL);
    done(context);
}

static void status(void *self, struct storm_report *report)
{
    const struct overseer *overseer = self;
    bool is_same =
        overseer->leg && storm_leg_is_same(overseer->backend, overseer->leg);

    storm_report_add(report, STORM_FIELDS(STORM_NUMBER("same", is_same)));
}

static int command(void *self, const char *action, const char *argument,
                   struct storm_report *report, struct storm_error *error)
{
    storm_leg_reset(((struct overseer *)self)->backend, argument);
    return 0;
}

const struct storm_service storm_plugin = {
    STORM_ABI,
    .name = "overseer",
    .options = STORM_OPTIONS({.name = "file"}, {.name = "leg"},
                             {.name = "patience"}, {.name = "wait"}),
    .create = create,
    .assemble = assemble,
    .submit = submit,
    .quiesce = quiesce,
    .status = status,
    .command = command,
    .destroy = free,
};
