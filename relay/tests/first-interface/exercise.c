/* A plugin that uses the parts of the service interface that encrypt does not.
 * It copies each write to a second leg, follows growth late, and has a worker.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include <storm/service.h>

struct exercise {
    struct storm_stage *stage;
    struct storm_disk *below, *copy;
    struct storm_timer *timer, *growth;
    bool working;
    storm_callback_fn *quiet;
    void *quiet_context;
    char start[4096];
};

struct mirrored {
    struct exercise *exercise;
    struct storm_io *io;
};

static int create(struct storm_stage *stage, void **self,
                  struct storm_error *error)
{
    struct storm_disk *copy;

    if (storm_stage_add_leg(stage, storm_stage_option(stage, "copy", 0), &copy,
                            error) < 0)
        return -error->code;

    struct exercise *exercise = *self = storm_allocate(sizeof *exercise);
    *exercise = (struct exercise){
        .stage = stage, .below = storm_stage_below(stage), .copy = copy};
    return 0;
}

static uint64_t smaller_size(const struct exercise *exercise)
{
    return MIN(storm_disk_geometry(exercise->below)->size,
               storm_disk_geometry(exercise->copy)->size);
}

static int open_smaller(void *self, struct storm_geometry *exported,
                        struct storm_error *error)
{
    exported->size = smaller_size(self);
    return 0;
}

static void read_start(void *self)
{
    struct exercise *exercise = self;
    struct storm_error error;

    if (storm_disk_read(exercise->below, 0, exercise->start,
                        sizeof exercise->start, &error) < 0)
        strcpy(exercise->start, error.message);
    exercise->start[sizeof exercise->start - 1] = '\0';
}

static void report_start(void *self)
{
    struct exercise *exercise = self;

    exercise->working = false;
    storm_stage_event(exercise->stage, STORM_INFO, "peeked",
                      STORM_FIELDS(STORM_TEXT("text", exercise->start)));
    if (exercise->quiet)
        exercise->quiet(exercise->quiet_context);
}

static void peek(void *self)
{
    struct exercise *exercise = self;

    if (!exercise->working)
        storm_work(read_start, report_start, self);
    exercise->working = true;
}

static void grow(void *self)
{
    storm_stage_grow(((struct exercise *)self)->stage, smaller_size(self));
}

static void resize(void *self)
{
    storm_timer_start(((struct exercise *)self)->growth, 100);
}

static void start(void *self)
{
    struct exercise *exercise = self;

    exercise->timer = storm_timer_new(peek, self);
    exercise->growth = storm_timer_new(grow, self);
}

static void copied(void *context, struct storm_io *clone, int err)
{
    struct mirrored *mirrored = context;

    storm_io_free(clone);
    if (err < 0)
        storm_io_complete(mirrored->io, err);
    else
        storm_io_forward(mirrored->exercise->below, mirrored->io);
    free(mirrored);
}

static void submit(void *self, struct storm_io *io)
{
    struct exercise *exercise = self;

    if (io->op == STORM_READ) {
        storm_io_forward(exercise->below, io);
        return;
    }

    struct mirrored *mirrored = storm_allocate(sizeof *mirrored);
    *mirrored = (struct mirrored){exercise, io};
    storm_io_submit(exercise->copy, storm_io_clone(io, false), copied,
                    mirrored);
}

static void quiesce(void *self, storm_callback_fn *done, void *context)
{
    struct exercise *exercise = self;

    storm_timer_free(exercise->timer);
    storm_timer_free(exercise->growth);
    exercise->quiet = done;
    exercise->quiet_context = context;
    peek(self);
}

static void status(void *self, struct storm_report *report)
{
    struct storm_stage *stage = ((struct exercise *)self)->stage;
    const char *label;

    for (size_t i = 0; (label = storm_stage_option(stage, "label", i)); i++)
        storm_report_add(report, STORM_FIELDS(STORM_NUMBER(label, i)));
}

static int command(void *self, const char *action, const char *argument,
                   struct storm_report *report, struct storm_error *error)
{
    if (strcmp(action, "peek"))
        return storm_fail(error, EINVAL, "no action %s", action);
    storm_timer_start(((struct exercise *)self)->timer, atoi(argument));
    storm_report_add(report, STORM_FIELDS(STORM_TEXT("after", argument)));
    return 0;
}

const struct storm_service storm_plugin = {
    .abi_major = STORM_ABI_MAJOR,
    .size = sizeof(struct storm_service),
    .name = "exercise",
    .options =
        (const struct storm_option[]){
            {.name = "copy", .flags = STORM_REQUIRED},
            {.name = "label", .flags = STORM_REPEATABLE},
            {0},
        },
    .ops = STORM_BASIC_OPS,
    .create = create,
    .open = open_smaller,
    .start = start,
    .submit = submit,
    .resize = resize,
    .quiesce = quiesce,
    .status = status,
    .command = command,
    .destroy = free,
};
