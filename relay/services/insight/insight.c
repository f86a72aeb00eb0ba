/* The insight service: gives each request a class, and keeps statistics. */
#include <errno.h>
#include <string.h>

#include "source.h"
#include "tap/listener.h"

#define LEAST_MEMORY (UINT64_C(1) << 20)
#define USUAL_MEMORY (256 * LEAST_MEMORY)
#define MOST_MEMORY (UINT64_C(1) << 40)

struct insight {
    struct means means;
    const char *source_name;
    const struct source *source; /* NULL if it only forwards. */
    void *state;                 /* The source's. */
    storm_callback_fn *quiet;
    void *quiet_context;
};

static int choose_source(const struct storm_stage *stage, const char **name,
                         struct storm_error *error)
{
    const char *path = storm_stage_option(stage, "tap", 0);

    *name = storm_stage_option(stage, "source", 0) ?: path ? "tap" : "view";
    if (!path && !strcmp(*name, "tap"))
        return storm_fail(error, EINVAL, "source=tap needs tap=SOCKET");
    if (path && !strcmp(*name, "view"))
        return storm_fail(error, EINVAL,
                          "tap= does not go with source=view; leave one out");
    return path ? listener_check_path(path, error) : 0;
}

static bool serves_guest(const struct storm_stage *stage)
{
    const struct storm_run *run = storm_stage_run(stage);

    return run->purpose == STORM_TO_SERVE && !(run->flags & STORM_IMPORTING);
}

static int insight_create(struct storm_stage *stage, void **self,
                          struct storm_error *error)
{
    uint64_t memory = USUAL_MEMORY;
    bool is_quick = !strcmp(storm_stage_option(stage, "indexing", 0), "quick");
    struct rulebook rulebook;
    const char *name;

    if (choose_source(stage, &name, error) < 0 ||
        storm_stage_number(stage, "memory", LEAST_MEMORY, MOST_MEMORY, &memory,
                           error) < 0 ||
        rulebook_load(&rulebook, stage, error) < 0)
        return -error->code;

    struct insight *insight = *self = storm_allocate(sizeof *insight);
    struct storm_disk *below = storm_stage_below(stage);

    *insight = (struct insight){
        .means = {stage, below, rulebook, memory, is_quick, .late.disk = below},
        .source_name = serves_guest(stage) ? name : "off",
    };
    if (strcmp(insight->source_name, "off")) {
        insight->source = strcmp(name, "tap") ? &view_source : &tap_source;
        insight->state = insight->source->create(&insight->means);
    }
    return 0;
}

static int insight_open(void *self, struct storm_geometry *exported,
                        struct storm_error *error)
{
    struct insight *insight = self;

    return insight->source ? insight->source->open(insight->state, error) : 0;
}

static void insight_start(void *self)
{
    struct insight *insight = self;

    if (insight->source)
        insight->source->start(insight->state);
}

static void insight_submit(void *self, struct storm_io *io)
{
    struct insight *insight = self;

    if (insight->source && io->op != STORM_FLUSH)
        insight->source->submit(insight->state, io);
    else
        storm_io_forward(insight->means.below, io);
}

static void insight_resize(void *self)
{
    struct insight *insight = self;

    if (insight->source && insight->source->resize)
        insight->source->resize(insight->state);
    storm_stage_grow(insight->means.stage,
                     storm_disk_geometry(insight->means.below)->size);
}

static void source_is_quiet(void *context)
{
    struct insight *insight = context;

    late_quiesce(&insight->means.late, insight->quiet, insight->quiet_context);
}

static void insight_quiesce(void *self, storm_callback_fn *done, void *context)
{
    struct insight *insight = self;

    insight->quiet = done;
    insight->quiet_context = context;
    if (insight->source)
        insight->source->quiesce(insight->state, source_is_quiet, insight);
    else
        done(context);
}

static void insight_status(void *self, struct storm_report *report)
{
    struct insight *insight = self;

    storm_report_add(report,
                     STORM_FIELDS(STORM_TEXT("source", insight->source_name)));
    if (insight->source) {
        tally_report(&insight->means.tally, report);
        storm_report_add(report, STORM_FIELDS(STORM_NUMBER(
                                     "late", insight->means.late.sent)));
        insight->source->status(insight->state, report);
    }
}

static int insight_command(void *self, const char *action, const char *argument,
                           struct storm_report *report,
                           struct storm_error *error)
{
    struct insight *insight = self;

    if (strcmp(action, "reset"))
        return storm_fail(error, EINVAL, "insight has only the action reset");
    insight->means.tally = (struct tally){0};
    insight->means.late.sent = 0;
    return 0;
}

static void insight_destroy(void *self)
{
    struct insight *insight = self;

    if (insight->source)
        insight->source->destroy(insight->state);
    rulebook_free(&insight->means.rulebook);
    free(insight);
}

const struct storm_service storm_insight = {
    STORM_ABI,
    .name = "insight",
    .traits = STORM_NEEDS_PLAINTEXT,
    .options = STORM_OPTIONS(
        {.name = "source", .choices = "view|tap|off"}, {.name = "tap"},
        {.name = "memory"},
        {.name = "indexing", .choices = "whole|quick", .fallback = "whole"},
        {.name = "class", .flags = STORM_REPEATABLE}),
    .ops = STORM_ALL_OPS,
    .create = insight_create,
    .open = insight_open,
    .start = insight_start,
    .submit = insight_submit,
    .resize = insight_resize,
    .quiesce = insight_quiesce,
    .status = insight_status,
    .command = insight_command,
    .destroy = insight_destroy,
};
