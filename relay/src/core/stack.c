#include "core/stack.h"

#include <assert.h>
#include <string.h>

#include "core/error.h"
#include "core/event.h"
#include "core/loader.h"
#include "core/util.h"

const char *storm_stage_option(const struct storm_stage *stage,
                               const char *name, size_t index)
{
    return spec_value(&stage->spec, stage->service.options, name, index);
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

static void below_grew(void *context)
{
    struct storm_stage *stage = context;

    stage->is_behind = true;
    if (stage->started && stage->service.resize)
        stage->service.resize(stage->self);
}

static void follow(struct storm_stage *stage, struct storm_disk *disk)
{
    disk->grew = below_grew;
    disk->user = stage;
}

int storm_stage_add_leg(struct storm_stage *stage, const char *url,
                        struct storm_disk **leg, struct storm_error *error)
{
    if (stage->stack->add_leg(stage->stack, url, leg, error) < 0)
        return -error->code;
    follow(stage, *leg);
    return 0;
}

void storm_stage_grow(struct storm_stage *stage, uint64_t size)
{
    stage->is_behind = false;
    disk_grow(&stage->disk, size);
}

void storm_stage_event(const struct storm_stage *stage,
                       enum storm_severity severity, const char *type,
                       const struct storm_field *fields)
{
    event_emit(stage->service.name, severity, type, fields);
}

static void submit_to_stage(struct storm_disk *disk, struct storm_io *io)
{
    struct storm_stage *stage = CONTAINER(disk, struct storm_stage, disk);

    stage->service.submit(stage->self, io);
}

int stack_add(struct stack *stack, const char *text, struct storm_error *error)
{
    assert(stack->count < STACK_MAX_STAGES);

    struct storm_stage *stage = &stack->stages[stack->count++];
    stage->stack = stack;
    stage->disk.submit = submit_to_stage;
    stage->below = stack->volume;
    if (stack->count > 1)
        stage[-1].below = &stage->disk;

    if (spec_parse(&stage->spec, text, error) < 0 ||
        service_load(&stage->service, stage->spec.name, stack->builtins,
                     error) < 0)
        return -error->code;
    if (spec_check(&stage->spec, stage->service.options, error) < 0)
        return fail_about(error, stage->service.name);
    return 0;
}

struct storm_stage *stack_find(struct stack *stack, const char *name)
{
    for (size_t i = 0; i < stack->count; i++)
        if (!strcmp(stack->stages[i].service.name, name))
            return &stack->stages[i];
    return NULL;
}

struct storm_disk *stack_top(struct stack *stack)
{
    return stack->count ? &stack->stages[0].disk : stack->volume;
}

bool stack_keeps_format(const struct stack *stack)
{
    for (size_t i = 0; i < stack->count; i++)
        if (stack->stages[i].service.format)
            return true;
    return false;
}

const struct storm_stage *stack_laggard(const struct stack *stack)
{
    for (size_t i = stack->count; i-- > 0;)
        if (stack->stages[i].is_behind)
            return &stack->stages[i];
    return NULL;
}

int stack_create(struct stack *stack, struct storm_error *error)
{
    for (size_t i = 0; i < stack->count; i++) {
        struct storm_stage *stage = &stack->stages[i];

        follow(stage, stage->below);
        if (stage->service.create(stage, &stage->self, error) < 0)
            return fail_about(error, stage->service.name);
        stage->created = true;
    }
    return 0;
}

void stack_forget_keys(struct stack *stack)
{
    for (size_t i = 0; i < stack->count; i++) {
        stack->stages[i].key = NULL;
        stack->stages[i].key_length = 0;
    }
}

static int open_stage(struct storm_stage *stage, bool format,
                      struct storm_error *error)
{
    const struct storm_service *service = &stage->service;
    struct storm_geometry *exported = &stage->disk.geometry;

    *exported = stage->below->geometry;
    if (format && service->format && service->format(stage->self, error) < 0)
        return -error->code;
    if (service->open && service->open(stage->self, exported, error) < 0)
        return -error->code;

    if (exported->block_size < 512 || exported->block_size > 4096 ||
        !powerof2(exported->block_size) || exported->size == 0 ||
        exported->size % exported->block_size)
        return storm_fail(error, EINVAL,
                          "it exports an impossible size or block size");
    if (!(service->ops & STORM_OP_BIT(STORM_DISCARD)))
        exported->flags &= ~STORM_CAN_DISCARD;
    stage->disk.can_zero = service->ops & STORM_OP_BIT(STORM_ZERO);
    return 0;
}

int stack_open(struct stack *stack, bool format, struct storm_error *error)
{
    for (size_t i = stack->count; i-- > 0;)
        if (open_stage(&stack->stages[i], format, error) < 0)
            return fail_about(error, stack->stages[i].service.name);
    return 0;
}

void stack_start(struct stack *stack)
{
    for (size_t i = stack->count; i-- > 0;) {
        struct storm_stage *stage = &stack->stages[i];

        if (stage->service.start)
            stage->service.start(stage->self);
        stage->started = true;
        if (stage->is_behind) /* It grew while the stack was opening. */
            below_grew(stage);
    }
}

/* From the top down, since a stage writes out through those below it. */
static void quiesce_next(void *context)
{
    struct stack *stack = context;

    while (stack->quiesced < stack->count) {
        struct storm_stage *stage = &stack->stages[stack->quiesced++];

        stage->started = false;
        if (stage->service.quiesce) {
            stage->service.quiesce(stage->self, quiesce_next, stack);
            return;
        }
    }
    stack->quiet(stack->quiet_context);
}

void stack_quiesce(struct stack *stack, storm_callback_fn *done, void *context)
{
    stack->quiesced = 0;
    stack->quiet = done;
    stack->quiet_context = context;
    quiesce_next(stack);
}

void stack_destroy(struct stack *stack)
{
    for (size_t i = 0; i < stack->count; i++) {
        struct storm_stage *stage = &stack->stages[i];

        if (stage->created)
            stage->service.destroy(stage->self);
        spec_free(&stage->spec);
    }
    stack->count = 0;
}
