#include "core/pass.h"

#include <stdlib.h>
#include <string.h>

#include "core/blame.h"
#include "core/error.h"
#include "core/loader.h"
#include "core/util.h"

#define RUNS_TO_CHECK 256

static bool transforms(const struct storm_stage *stage)
{
    return stage->service.traits & STORM_TRANSFORMS;
}

int stack_check_passive(const struct stack *stack, struct storm_error *error)
{
    for (size_t i = 0; i < stack->count; i++)
        if (!service_can_be_passive(&stack->stages[i].service))
            return storm_fail(error, EINVAL,
                              "%s cannot run in passive mode, which is for "
                              "services that have pass and keep no format",
                              stack->stages[i].service.name);
    return 0;
}

bool stack_understands(const struct stack *stack, enum storm_op op)
{
    for (size_t i = 0; i < stack->count; i++)
        if (!(stack->stages[i].service.ops & STORM_OP_BIT(op)))
            return false;
    return true;
}

/* A service that forgot its trait could be taken out of a chain whose data
 * depends on it. So its first runs, at least, are checked. */
static void stage_pass(struct storm_stage *stage, enum storm_op op,
                       uint64_t offset, void *data, size_t length)
{
    void *before = NULL;
    BLAME(stage->service.name);

    if (!transforms(stage) && stage->runs_checked < RUNS_TO_CHECK) {
        before = memcpy(storm_allocate(length), data, length);
        stage->runs_checked++;
    }
    stage->service.pass(stage->self, op, offset, data, length);
    if (before && memcmp(before, data, length))
        misuse("pass", "it changed data without the trait STORM_TRANSFORMS");
    free(before);
}

void stack_pass(struct stack *stack, enum storm_op op, uint64_t offset,
                void *data, size_t length)
{
    for (size_t i = 0; i < stack->count && length; i++)
        stage_pass(&stack->stages[op == STORM_WRITE ? i : stack->count - 1 - i],
                   op, offset, data, length);
}

struct passing {
    struct storm_stage *stage;
    struct storm_io *io;
};

static void returned(void *context, struct storm_io *clone, int err)
{
    struct passing *passing = context;
    struct storm_io *io = passing->io;

    if (err == 0 && io->op == STORM_READ)
        stage_pass(passing->stage, STORM_READ, io->offset, io->data,
                   io->length);
    storm_io_free(clone);
    free(passing);
    storm_io_complete(io, err);
}

static void send_down(struct storm_stage *stage, struct storm_io *io,
                      struct storm_io *clone)
{
    struct passing *passing = NEW(struct passing);

    *passing = (struct passing){stage, io};
    storm_io_tie(clone, io);
    storm_io_submit(stage->below, clone, returned, passing);
}

void submit_by_passing(struct storm_stage *stage, struct storm_io *io)
{
    if (io->op == STORM_READ) {
        send_down(stage, io, storm_io_clone(io, false));
    } else if (io->op == STORM_WRITE && transforms(stage)) {
        /* In a copy: the data of a write belongs to those above. */
        struct storm_io *clone = storm_io_clone(io, true);

        memcpy(clone->data, io->data, io->length);
        stage_pass(stage, STORM_WRITE, io->offset, clone->data, io->length);
        send_down(stage, io, clone);
    } else {
        if (io->op == STORM_WRITE)
            stage_pass(stage, STORM_WRITE, io->offset, io->data, io->length);
        storm_io_forward(stage->below, io);
    }
}
