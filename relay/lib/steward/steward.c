/* The options, and the life of the volume that is served. */
#include "parts.h"

static bool option_is(const struct steward *steward, const char *name,
                      const char *value)
{
    return !strcmp(storm_stage_option(steward->stage, name, 0), value);
}

int steward_init(struct steward *steward, struct storm_stage *stage,
                 struct storm_error *error)
{
    const char *version = storm_stage_option(stage, "version", 0);
    uint32_t purpose = storm_stage_run(stage)->purpose;

    *steward = (struct steward){.stage = stage,
                                .version = version ?: STORE_FIRST_VOLUME};
    steward->cache = shelf_above(stage);
    steward->is_salvage = option_is(steward, "salvage", "yes");
    if (steward_read_size(steward, error) < 0 ||
        storm_stage_number(stage, "memory", 16 * MIB, STORE_MEMORY,
                           &steward->memory, error) < 0)
        return -error->code;
    if ((purpose == STORM_TO_FORMAT || purpose == STORM_TO_ERASE) &&
        (version || steward->is_salvage))
        return storm_fail(error, EINVAL,
                          "--format and --erase are for the whole store; leave "
                          "out salvage= and version=");
    return 0;
}

/* ---- Opening ---- */

static int check(struct steward *steward, struct storm_error *error)
{
    if (option_is(steward, "check", "unused") &&
        !pool_is_unused(store_pool(steward->store)))
        return storm_fail(error, EEXIST,
                          "the store has been in use, or lacks a member");
    return option_is(steward, "check", "all") ? steward_check(steward, error)
                                              : 0;
}

int steward_open(struct steward *steward, struct storm_error *error)
{
    struct store_version version;
    char label[STORM_LABEL_SIZE];

    if (store_attach(steward->store, steward->version, &steward->volume,
                     error) < 0 ||
        steward_settle_size(steward, error) < 0)
        return -error->code;
    store_find_version(steward->store, steward->version, &version);
    steward_label(&version, label);
    storm_stage_label(steward->stage, label);
    if (steward->is_salvage)
        storm_stage_event(
            steward->stage, STORM_WARNING, "salvage",
            STORM_FIELDS(STORM_TEXT(
                "reason", "no quorum was asked for, so the last writes may be "
                          "missing")));
    if (storm_stage_run(steward->stage)->flags & STORM_CHECKING)
        return check(steward, error);
    return 0;
}

/* ---- Fibers ---- */

struct job {
    struct steward *steward;
    storm_callback_fn *run;
    void *context;
};

static void run_job(void *context)
{
    struct job *job = context;

    job->run(job->context);
    job->steward->fibers--;
    condition_signal(&job->steward->changed);
    free(job);
}

void steward_employ(struct steward *steward, storm_callback_fn *run,
                    void *context)
{
    struct job *job = NEW(struct job);

    *job = (struct job){steward, run, context};
    steward->fibers++;
    fiber_start(run_job, job);
}

/* ---- Closing ---- */

/* First carries out a rollback that has waited for this. */
static void detach(struct steward *steward)
{
    steward->is_closing = true;
    condition_signal(&steward->changed);
    while (steward->rolling_back &&
           !strcmp(steward->rolling_back, steward->version))
        condition_wait(&steward->changed, NEVER);
    if (steward->volume)
        store_detach(steward->volume);
    steward->volume = NULL;
}

int steward_erase(struct steward *steward, struct storm_error *error)
{
    detach(steward);
    return store_erase(steward->store, error);
}

static void close_store(struct steward *steward)
{
    bool was_serving = steward->volume;
    struct storm_error error;

    detach(steward);
    steward->has_failed_to_close = store_close(steward->store, &error) < 0;
    if (steward->has_failed_to_close && was_serving)
        storm_stage_event(steward->stage, STORM_WARNING, "unclean-stop",
                          STORM_FIELDS(STORM_TEXT("reason", error.message)));
    while (steward->fibers)
        condition_wait(&steward->changed, NEVER);
}

static void quiesce(void *context)
{
    struct steward *steward = context;

    steward->stop(steward);
    if (!steward->is_closing) /* Or else it was erased. */
        close_store(steward);
    steward->quiet(steward->quiet_context);
}

void steward_quiesce(void *self, storm_callback_fn *done, void *context)
{
    struct steward *steward = self;

    steward->quiet = done;
    steward->quiet_context = context;
    fiber_start(quiesce, steward);
}
