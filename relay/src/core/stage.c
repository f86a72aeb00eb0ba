#include "core/stage.h"

#include <inttypes.h>
#include <semaphore.h>
#include <string.h>

#include "core/blame.h"
#include "core/error.h"
#include "core/event.h"
#include "core/loader.h"
#include "core/stack.h"
#include "core/util.h"

/* ---- What a service may ask ---- */

const char *storm_stage_option(const struct storm_stage *stage,
                               const char *name, size_t index)
{
    return spec_value(&stage->spec, stage->service.options, name, index);
}

int storm_stage_number(const struct storm_stage *stage, const char *name,
                       uint64_t low, uint64_t high, uint64_t *number,
                       struct storm_error *error)
{
    const char *text = storm_stage_option(stage, name, 0);
    uint64_t value;

    if (!text)
        return 0;
    if (parse_size(text, &value) < 0 || value < low || value > high)
        return storm_fail(error, EINVAL,
                          "%s must be a whole number from %" PRIu64
                          " to %" PRIu64 ", not \"%s\"",
                          name, low, MIN(high, INT64_MAX), text);
    *number = value;
    return 0;
}

const void *storm_stage_key(const struct storm_stage *stage, size_t *length)
{
    *length = stage->key_length;
    return stage->key;
}

struct storm_disk *storm_stage_below(const struct storm_stage *stage)
{
    return stage->below;
}

const struct storm_run *storm_stage_run(const struct storm_stage *stage)
{
    return &stage->run;
}

static void below_grew(void *context)
{
    struct storm_stage *stage = context;
    BLAME(stage->service.name);

    stage->is_behind = true;
    if (stage->started && stage->service.resize)
        stage->service.resize(stage->self);
    else if (stage->started && service_follows_growth(&stage->service))
        storm_stage_grow(stage, stage->below->geometry.size);
}

static void follow(struct storm_stage *stage, struct storm_disk *disk)
{
    disk->grew = below_grew;
    disk->user = stage;
}

int storm_stage_add_leg(struct storm_stage *stage, const char *url,
                        struct storm_disk **leg, struct storm_error *error)
{
    REQUIRE(!stage->created, "it is only for create");
    if (stage->stack->add_leg(stage->stack, url, leg, error) < 0)
        return -error->code;
    follow(stage, *leg);
    return 0;
}

void storm_stage_grow(struct storm_stage *stage, uint64_t size)
{
    REQUIRE_LOOP();
    BLAME(NULL);

    stage->is_behind = false;
    disk_grow(&stage->disk, size);
}

void storm_stage_event(const struct storm_stage *stage,
                       enum storm_severity severity, const char *type,
                       const struct storm_field *fields)
{
    /* What a plugin says last before it crashes must not be lost. */
    if (stage->is_built_in && on_loop && severity == STORM_INFO)
        event_defer(stage->service.name, severity, type, fields);
    else
        event_emit(stage->service.name, severity, type, fields);
}

/* ---- Opening on the loop ---- */

struct handover {
    struct task start;
    struct storm_stage *stage;
    storm_callback_fn *begin;
    void *context;
    sem_t is_back;
};

static void begin_handover(struct task *task)
{
    struct handover *handover = CONTAINER(task, struct handover, start);
    BLAME(handover->stage->service.name);

    handover->stage->is_live = true;
    handover->stage->handover = handover;
    handover->begin(handover->context);
}

void storm_stage_hand_over(struct storm_stage *stage, storm_callback_fn *begin,
                           void *context)
{
    struct handover handover = {.start.run = begin_handover,
                                .stage = stage,
                                .begin = begin,
                                .context = context};

    REQUIRE(!on_loop && !stage->started, "it is only for format and open");
    sem_init(&handover.is_back, 0, 0);
    task_post(&handover.start);
    while (sem_wait(&handover.is_back) < 0)
        continue;
    sem_destroy(&handover.is_back);
}

void storm_stage_hand_back(struct storm_stage *stage)
{
    struct handover *handover = stage->handover;

    REQUIRE_LOOP();
    REQUIRE(handover, "it is to be called once for each hand-over");
    stage->handover = NULL;
    sem_post(&handover->is_back);
}

/* ---- Calls into a service ---- */

/* A callback may return an error and leave the struct, which was empty, so. */
static int explained(int err, struct storm_error *error)
{
    if (err >= 0)
        return 0;
    if (error->code <= 0)
        error->code = -err;
    if (!*error->message)
        storm_fail(error, error->code, "%s", strerror(error->code));
    return -error->code;
}

bool stage_uses_classes(const struct storm_stage *stage)
{
    const struct storm_service *service = &stage->service;
    BLAME(service->name);

    return service->traits & STORM_USES_CLASSES &&
           (!service->wants_classes || service->wants_classes(stage));
}

int stage_create(struct storm_stage *stage, struct storm_error *error)
{
    const struct storm_service *service = &stage->service;
    BLAME(service->name);

    *error = (struct storm_error){0};
    follow(stage, stage->below);
    stage->self = service->create ? NULL : stage;
    if (service->create &&
        explained(service->create(stage, &stage->self, error), error) < 0)
        return -error->code;
    stage->created = true;
    return 0;
}

static int settle_geometry(struct storm_stage *stage, struct storm_error *error)
{
    const struct storm_service *service = &stage->service;
    struct storm_geometry *exported = &stage->disk.geometry;

    if (exported->block_size < 512 || exported->block_size > 4096 ||
        !powerof2(exported->block_size) || exported->size == 0 ||
        exported->size % exported->block_size)
        return storm_fail(error, EINVAL,
                          "it exports an impossible size or block size");
    if (!(service->ops & STORM_OP_BIT(STORM_DISCARD)))
        exported->flags &= ~STORM_CAN_DISCARD;
    stage->disk.can_zero = service->ops & STORM_OP_BIT(STORM_ZERO);
    stage->disk.can_classify = service->ops & STORM_OP_BIT(STORM_CLASSIFY);
    stage->disk.around = service_keeps_places(service) ? stage->below : NULL;
    return 0;
}

int stage_open(struct storm_stage *stage, bool format,
               struct storm_error *error)
{
    const struct storm_service *service = &stage->service;
    struct storm_geometry *exported = &stage->disk.geometry;
    BLAME(service->name);

    *error = (struct storm_error){0};
    *exported = stage->below->geometry;
    if (format && service->format &&
        explained(service->format(stage->self, error), error) < 0)
        return -error->code;
    if (service->open &&
        explained(service->open(stage->self, exported, error), error) < 0)
        return -error->code;

    return settle_geometry(stage, error);
}

int stage_erase(struct storm_stage *stage, struct storm_error *error)
{
    const struct storm_service *service = &stage->service;
    BLAME(service->name);

    *error = (struct storm_error){0};
    if (service->erase &&
        explained(service->erase(stage->self, error), error) < 0)
        return fail_about(error, service->name);
    return 0;
}

void stage_assemble(struct storm_stage *stage, struct task *done)
{
    BLAME(stage->service.name);

    stage->is_live = stage->is_assembling = true;
    stage->assembled = done;
    stage->service.assemble(stage->self);
}

void storm_stage_assembled(struct storm_stage *stage,
                           const struct storm_geometry *exported,
                           const uint8_t *identity,
                           const struct storm_error *error)
{
    REQUIRE_LOOP();
    REQUIRE(stage->is_assembling, "it is to be called once, to end assemble");
    stage->is_assembling = false;
    if (error) {
        stage->failure = *error;
        explained(-EIO, &stage->failure);
    } else if (stage->run.purpose != STORM_TO_CHOOSE) {
        REQUIRE(exported && identity, "exported or identity is NULL");
        stage->disk.geometry = *exported;
        memcpy(stage->identity, identity, sizeof stage->identity);
        settle_geometry(stage, &stage->failure);
    }
    if (stage->failure.code)
        fail_about(&stage->failure, stage->service.name);
    task_defer(stage->assembled);
}

void stage_start(struct storm_stage *stage)
{
    BLAME(stage->service.name);

    if (stage->service.start)
        stage->service.start(stage->self);
    stage->started = true;
    if (stage->is_behind) /* It grew while the stack was opening. */
        below_grew(stage);
}

void stage_status(const struct storm_stage *stage, struct storm_report *report)
{
    BLAME(stage->service.name);

    if (stage->service.status)
        stage->service.status(stage->self, report);
}

int stage_command(const struct storm_stage *stage, const char *action,
                  const char *argument, struct storm_report *report,
                  struct storm_error *error)
{
    BLAME(stage->service.name);

    *error = (struct storm_error){0};
    return explained(
        stage->service.command(stage->self, action, argument, report, error),
        error);
}
