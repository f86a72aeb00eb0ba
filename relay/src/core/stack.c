#include "core/stack.h"

#include <assert.h>
#include <string.h>

#include "core/blame.h"
#include "core/error.h"
#include "core/loader.h"
#include "core/local.h"
#include "core/pass.h"
#include "core/util.h"

#define INSIGHT "insight"
/* dedup gains less from classes than a long indexing would cost the guest. */
#define INSIGHT_FOR_DEDUP INSIGHT ",indexing=quick"

static void submit_to_stage(struct storm_disk *disk, struct storm_io *io)
{
    struct storm_stage *stage = CONTAINER(disk, struct storm_stage, disk);

    if (stage->service.submit)
        stage->service.submit(stage->self, io);
    else
        submit_by_passing(stage, io);
}

static bool is_built_in(const struct storm_stage *stage, const char *name)
{
    return stage->is_built_in && !strcmp(stage->service.name, name);
}

static bool writes_back(const struct storm_stage *stage)
{
    return is_built_in(stage, "cache") &&
           !strcmp(storm_stage_option(stage, "write", 0), "back");
}

static bool follows_files(const struct storm_stage *stage)
{
    if (is_built_in(stage, "replicate"))
        return storm_stage_option(stage, "only", 0);
    return stage->service.traits & STORM_NEEDS_PLAINTEXT &&
           !is_built_in(stage, "dedup");
}

static int check_below_cache(const struct storm_stage *cache,
                             const struct storm_stage *last,
                             struct storm_error *error)
{
    if (is_built_in(last, "cache"))
        return storm_fail(error, EINVAL, "a stack may have only one cache");
    if (is_built_in(last, "encrypt"))
        return storm_fail(error, EINVAL,
                          "cache must come after encrypt, or plaintext would "
                          "reach its disk");
    if (is_built_in(last, INSIGHT))
        return storm_fail(error, EINVAL,
                          "insight must come before cache, or it would give "
                          "it no classes and miss its hits");
    if (writes_back(cache) && follows_files(last))
        return storm_fail(error, EINVAL,
                          "%s needs writes in the guest's order, so it cannot "
                          "follow cache,write=back",
                          last->service.name);
    return 0;
}

static int check_order(const struct stack *stack,
                       const struct storm_stage *last,
                       struct storm_error *error)
{
    if (last > stack->stages && last[-1].service.assemble)
        return storm_fail(error, EINVAL,
                          "%s must be the last service, so %s cannot follow it",
                          last[-1].service.name, last->service.name);
    for (const struct storm_stage *at = stack->stages; at < last; at++)
        if (is_built_in(at, "cache") && check_below_cache(at, last, error) < 0)
            return -error->code;
    if (last->service.traits & STORM_NEEDS_PLAINTEXT)
        for (const struct storm_stage *at = stack->stages; at < last; at++)
            if (at->service.traits & STORM_TRANSFORMS)
                return storm_fail(error, EINVAL,
                                  "%s needs plaintext, so it must come before "
                                  "%s",
                                  last->service.name, at->service.name);
    return 0;
}

static void describe_run(const struct stack *stack, struct storm_stage *stage)
{
    stage->run = stack->run;
    stage->run.backend = stack->volume;
    for (const struct storm_stage *at = stack->stages; at < stage; at++) {
        if (at->service.traits & STORM_TRANSFORMS)
            stage->run.flags |= STORM_BELOW_TRANSFORM;
        if (service_owns_data(&at->service))
            stage->run.flags |= STORM_BELOW_DATA_OWNER;
    }
}

/* Until stack_create, nothing but its neighbour points to a stage. */
static int insert(struct stack *stack, size_t index, const char *text,
                  struct storm_error *error)
{
    struct storm_stage *stage = &stack->stages[index];

    assert(stack->count < COUNT(stack->stages));
    memmove(stage + 1, stage, (stack->count++ - index) * sizeof *stage);
    *stage = (struct storm_stage){.stack = stack};
    describe_run(stack, stage);
    stage->disk.submit = submit_to_stage;
    for (size_t i = 0; i < stack->count; i++)
        stack->stages[i].below =
            i + 1 < stack->count ? &stack->stages[i + 1].disk : stack->volume;

    if (spec_parse(&stage->spec, text, error) < 0 ||
        service_load(&stage->service, stage->spec.name, stack->builtins,
                     error) < 0)
        return -error->code;
    stage->is_built_in = !service_is_plugin(stage->spec.name);
    stage->disk.service = stage->service.name;
    if (spec_check(&stage->spec, stage->service.options, error) < 0)
        return fail_about(error, stage->service.name);
    return check_order(stack, stage, error);
}

int stack_add(struct stack *stack, const char *text, struct storm_error *error)
{
    return insert(stack, stack->count, text, error);
}

static bool is_insight(const struct storm_stage *stage)
{
    return !strcmp(stage->spec.name, INSIGHT);
}

const struct storm_stage *stack_insight(const struct stack *stack)
{
    for (size_t i = 0; i < stack->count; i++)
        if (is_insight(&stack->stages[i]))
            return &stack->stages[i];
    return NULL;
}

static bool only_dedup_uses_classes(const struct stack *stack)
{
    for (size_t i = 0; i < stack->count; i++)
        if (stage_uses_classes(&stack->stages[i]) &&
            !is_built_in(&stack->stages[i], "dedup"))
            return false;
    return true;
}

int stack_supply_classes(struct stack *stack, struct storm_error *error)
{
    size_t user = 0, index = 0;

    while (user < stack->count && !stage_uses_classes(&stack->stages[user]))
        user++;
    if (user == stack->count || stack_insight(stack))
        return 0;
    while (index < user && !writes_back(&stack->stages[index]) &&
           !(stack->stages[index].service.traits & STORM_TRANSFORMS))
        index++;
    if (insert(stack, index,
               only_dedup_uses_classes(stack) ? INSIGHT_FOR_DEDUP : INSIGHT,
               error) < 0)
        return -error->code;
    stack->stages[index].is_unasked = true;
    return 0;
}

void stack_limit_insight(struct stack *stack, const char *memory)
{
    for (size_t i = 0; i < stack->count; i++)
        if (is_insight(&stack->stages[i]))
            spec_default(&stack->stages[i].spec, "memory", memory);
}

/* Of services with one name, a built-in one goes before a plugin, unless it is
 * there unasked. */
static int precedence(const struct storm_stage *stage)
{
    return stage->is_unasked ? 0 : stage->is_built_in ? 2 : 1;
}

struct storm_stage *stack_find(struct stack *stack, const char *name)
{
    struct storm_stage *found = NULL;

    for (struct storm_stage *at = stack->stages;
         at < stack->stages + stack->count; at++)
        if (!strcmp(at->service.name, name) &&
            (!found || precedence(at) > precedence(found)))
            found = at;
    return found;
}

struct storm_disk *stack_top(struct stack *stack)
{
    return stack->count ? &stack->stages[0].disk : stack->volume;
}

static size_t count_above_base(const struct stack *stack)
{
    size_t count = stack->count;

    return count && stack->stages[count - 1].service.assemble ? count - 1
                                                              : count;
}

struct storm_stage *stack_base(struct stack *stack)
{
    size_t index = count_above_base(stack);

    return index < stack->count ? &stack->stages[index] : NULL;
}

struct storm_disk *stack_floor(struct stack *stack)
{
    struct storm_stage *base = stack_base(stack);

    return base ? &base->disk : stack->volume;
}

static bool stack_has_trait(const struct stack *stack, uint64_t traits)
{
    for (size_t i = 0; i < stack->count; i++)
        if (stack->stages[i].service.traits & traits)
            return true;
    return false;
}

bool stack_keeps_format(const struct stack *stack)
{
    for (size_t i = 0; i < count_above_base(stack); i++)
        if (stack->stages[i].service.traits & STORM_KEEPS_FORMAT)
            return true;
    return false;
}

bool stack_owns_data(const struct stack *stack)
{
    for (size_t i = 0; i < count_above_base(stack); i++)
        if (service_owns_data(&stack->stages[i].service))
            return true;
    return false;
}

bool stack_base_owns_data(const struct stack *stack)
{
    size_t index = count_above_base(stack);

    return index < stack->count &&
           service_owns_data(&stack->stages[index].service);
}

bool stack_transforms(const struct stack *stack)
{
    return stack_has_trait(stack, STORM_TRANSFORMS);
}

bool stack_has_log(const struct stack *stack)
{
    for (size_t i = 0; i < stack->count; i++)
        if (writes_back(&stack->stages[i]))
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

static bool gives_classes(const struct storm_stage *stage)
{
    return is_insight(stage) && stage->run.purpose == STORM_TO_SERVE &&
           !(stage->run.flags & STORM_IMPORTING) &&
           strcmp(storm_stage_option(stage, "source", 0) ?: "", "off");
}

static void describe_classes(struct stack *stack)
{
    for (size_t i = 0; i < stack->count; i++) {
        if (gives_classes(&stack->stages[i]))
            for (size_t below = i + 1; below < stack->count; below++)
                stack->stages[below].run.flags |= STORM_CLASSIFIED;
        if (stage_uses_classes(&stack->stages[i]))
            for (size_t above = 0; above < i; above++)
                stack->stages[above].run.flags |= STORM_CLASSES_WANTED_BELOW;
    }
}

int stack_create(struct stack *stack, struct storm_error *error)
{
    /* A choice concerns the base alone, and so needs no key. */
    size_t first =
        stack->run.purpose == STORM_TO_CHOOSE ? count_above_base(stack) : 0;

    describe_classes(stack);
    for (size_t i = first; i < stack->count; i++)
        if (stage_create(&stack->stages[i], error) < 0)
            return fail_about(error, stack->stages[i].service.name);
    return 0;
}

void stack_forget_keys(struct stack *stack)
{
    for (size_t i = 0; i < stack->count; i++) {
        stack->stages[i].key = NULL;
        stack->stages[i].key_length = 0;
    }
}

int stack_open(struct stack *stack, bool format, struct storm_error *error)
{
    for (size_t i = count_above_base(stack); i-- > 0;)
        if (stage_open(&stack->stages[i], format, error) < 0)
            return fail_about(error, stack->stages[i].service.name);
    return 0;
}

void stack_start(struct stack *stack)
{
    for (size_t i = stack->count; i-- > 0;)
        stage_start(&stack->stages[i]);
}

static void quiesce_next(struct stack *stack);

static void stage_is_quiet(void *context)
{
    struct storm_stage *stage = context;

    if (!on_loop || !stage->is_quiescing)
        misuse("quiesce", "done is to be called once, on the loop");
    stage->is_quiescing = stage->is_live = false;
    quiesce_next(stage->stack);
}

/* From the top down, since a stage writes out through those below it. */
static void quiesce_next(struct stack *stack)
{
    BLAME(NULL);

    while (stack->quiesced < stack->quiesce_end) {
        struct storm_stage *stage = &stack->stages[stack->quiesced++];

        stage->started = false;
        if (stage->service.quiesce &&
            (stage->is_live || !stack->is_dismantling)) {
            blamed = stage->service.name;
            stage->is_quiescing = true;
            stage->service.quiesce(stage->self, stage_is_quiet, stage);
            return;
        }
        stage->is_live = false;
    }
    stack->quiet(stack->quiet_context);
}

static void quiesce_up_to(struct stack *stack, size_t end,
                          storm_callback_fn *done, void *context)
{
    stack->quiesced = 0;
    stack->quiesce_end = end;
    stack->quiet = done;
    stack->quiet_context = context;
    if (!stack->plaintext_reads)
        quiesce_next(stack);
}

void stack_end_read(struct stack *stack)
{
    if (--stack->plaintext_reads == 0 && stack->quiet)
        quiesce_next(stack);
}

void stack_quiesce(struct stack *stack, storm_callback_fn *done, void *context)
{
    quiesce_up_to(stack, count_above_base(stack), done, context);
}

void stack_dismantle(struct stack *stack, storm_callback_fn *done,
                     void *context)
{
    stack->is_dismantling = true;
    quiesce_up_to(stack, stack->count, done, context);
}

void stack_destroy(struct stack *stack)
{
    for (size_t i = 0; i < stack->count; i++) {
        struct storm_stage *stage = &stack->stages[i];
        BLAME(stage->service.name);

        if (stage->created && stage->service.destroy)
            stage->service.destroy(stage->self);
        local_files_close(stage);
        service_free(&stage->service);
        spec_free(&stage->spec);
    }
    stack->count = 0;
}
