/* Shows the class of each request, and can give a range a class of its own.
 *
 * It shows a service that reads and sets classes, and takes late ones.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <storm/service.h>

#define UNSET UINT64_MAX

struct classes {
    struct storm_disk *below;
    const char *path;
    FILE *log;
    uint64_t set, offset, length;
};

static void submit(void *self, struct storm_io *io)
{
    struct classes *classes = self;
    const char *op = io->op == STORM_READ       ? "read"
                     : io->op == STORM_WRITE    ? "write"
                     : io->op == STORM_CLASSIFY ? "classify"
                                                : NULL;

    if (op && classes->set != UNSET &&
        io->offset - classes->offset < classes->length) {
        io->io_class = classes->set;
        io->hints &= ~STORM_HINT_PROVISIONAL;
    }
    /* This blocks the loop, as a service in real use must not. */
    if (op && classes->log)
        fprintf(classes->log,
                "%s %" PRIu64 " %" PRIu64 " %" PRIu32 " %" PRIu32 "\n", op,
                io->offset, io->length, io->io_class, io->hints);
    storm_io_forward(classes->below, io);
}

static int create(struct storm_stage *stage, void **self,
                  struct storm_error *error)
{
    struct classes new = {
        .below = storm_stage_below(stage),
        .path = storm_stage_option(stage, "log", 0),
        .set = UNSET,
        .length = INT64_MAX,
    };

    if (storm_stage_number(stage, "set", 0, STORM_CLASS_MAX, &new.set, error) ||
        storm_stage_number(stage, "offset", 0, INT64_MAX, &new.offset, error) ||
        storm_stage_number(stage, "length", 1, INT64_MAX, &new.length, error))
        return -error->code;
    if (new.path && !(new.log = fopen(new.path, "ae")))
        return storm_fail(error, errno, "cannot open %s: %s", new.path,
                          strerror(errno));
    if (new.log)
        setvbuf(new.log, NULL, _IOLBF, 0);
    *self = memcpy(storm_allocate(sizeof new), &new, sizeof new);
    return 0;
}

static void destroy(void *self)
{
    struct classes *classes = self;

    if (classes->log)
        fclose(classes->log);
    free(classes);
}

/* With nothing to show, it has no need of an insight above it. */
static bool wants_classes(const struct storm_stage *stage)
{
    return storm_stage_option(stage, "log", 0);
}

static const struct storm_option options[] = {
    {.name = "log", .description = "A file for a line about each request"},
    {.name = "set", .description = "The class to give, from 0 to 32"},
    {.name = "offset", .description = "Where requests that get it may start"},
    {.name = "length", .description = "How many bytes further they may"},
    {0},
};

const struct storm_service storm_plugin = {
    STORM_ABI,
    .name = "classes",
    .description = "Shows and sets the classes of requests.",
    .options = options,
    .ops = STORM_ALL_OPS | STORM_OP_BIT(STORM_CLASSIFY),
    .traits = STORM_USES_CLASSES,
    .create = create,
    .submit = submit,
    .destroy = destroy,
    .wants_classes = wants_classes,
};
