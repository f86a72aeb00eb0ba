/* A fault and latency injector, to see how what lies above copes. Given the
 * same seed and requests, it does the same again.
 *
 * It shows a service that ends requests itself, with events and a command.
 */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <storm/service.h>

static const char *const op_names[] = {"read", "write", "flush", "zero",
                                       "discard"};

struct injector {
    struct storm_stage *stage;
    const char *op, *fault;
    uint64_t offset, length, one_in, delay, jitter;
    unsigned seed;
    bool is_paused;
};

struct victim {
    struct injector *injector;
    struct storm_io *io;
    struct storm_timer *timer;
};

static bool is(const char *text, const char *other)
{
    return !strcmp(text, other);
}

static bool is_chosen(struct injector *injector, const struct storm_io *io)
{
    bool is_in_range = io->op == STORM_FLUSH
                           ? injector->length == INT64_MAX && !injector->offset
                           : io->offset < injector->offset + injector->length &&
                                 injector->offset < io->offset + io->length;

    return !injector->is_paused && is_in_range &&
           (is(injector->op, "any") || is(injector->op, op_names[io->op])) &&
           rand_r(&injector->seed) % injector->one_in == 0;
}

static void strike(struct injector *injector, struct storm_io *io)
{
    if (is(injector->fault, "none")) {
        storm_io_forward(storm_stage_below(injector->stage), io);
        return;
    }
    storm_stage_event(injector->stage, STORM_INFO, "injected",
                      STORM_FIELDS(STORM_TEXT("op", op_names[io->op]),
                                   STORM_NUMBER("offset", io->offset)));
    if (is(injector->fault, "crash"))
        raise(SIGSEGV);
    while (is(injector->fault, "hang"))
        pause(); /* What a service must never do: the whole relay stops. */
    storm_io_complete(io, -EIO);
}

static void delay_ended(void *context)
{
    struct victim *victim = context;

    strike(victim->injector, victim->io);
    storm_timer_free(victim->timer);
    free(victim);
}

static void submit(void *self, struct storm_io *io)
{
    struct injector *injector = self;

    if (!is_chosen(injector, io)) {
        storm_io_forward(storm_stage_below(injector->stage), io);
    } else if (!injector->delay && !injector->jitter) {
        strike(injector, io);
    } else {
        struct victim *victim = storm_allocate(sizeof *victim);
        uint64_t more = rand_r(&injector->seed) % (injector->jitter + 1);

        *victim =
            (struct victim){injector, io, storm_timer_new(delay_ended, victim)};
        storm_timer_start(victim->timer, injector->delay + more);
    }
}

static int command(void *self, const char *action, const char *argument,
                   struct storm_report *report, struct storm_error *error)
{
    struct injector *injector = self;

    if (!is(action, "pause") && !is(action, "resume"))
        return storm_fail(error, EINVAL, "the actions are pause and resume");
    injector->is_paused = is(action, "pause");
    return 0;
}

static int create(struct storm_stage *stage, void **self,
                  struct storm_error *error)
{
    uint64_t seed;
    struct injector new = {
        .stage = stage,
        .op = storm_stage_option(stage, "op", 0),
        .fault = storm_stage_option(stage, "fault", 0),
        .length = INT64_MAX,
    };

    if (storm_stage_number(stage, "offset", 0, INT64_MAX, &new.offset, error) ||
        storm_stage_number(stage, "length", 1, INT64_MAX, &new.length, error) ||
        storm_stage_number(stage, "one-in", 1, RAND_MAX, &new.one_in, error) ||
        storm_stage_number(stage, "delay", 0, 600000, &new.delay, error) ||
        storm_stage_number(stage, "jitter", 0, 600000, &new.jitter, error) ||
        storm_stage_number(stage, "seed", 0, UINT32_MAX, &seed, error))
        return -error->code;
    new.seed = seed;
    printf("inject: fault %s, seed %u\n", new.fault, new.seed);
    *self = memcpy(storm_allocate(sizeof new), &new, sizeof new);
    return 0;
}

static const struct storm_option options[] = {
    {.name = "fault",
     .description = "What becomes of a chosen request, after any delay",
     .choices = "none|error|crash|hang",
     .fallback = "none"},
    {.name = "delay", .description = "Milliseconds that it waits"},
    {.name = "jitter", .description = "Up to this many more, at random"},
    {.name = "op",
     .description = "The kind of request to choose",
     .choices = "any|read|write|flush|zero|discard",
     .fallback = "any"},
    {.name = "offset", .description = "Choose only from this byte on"},
    {.name = "length", .description = "Choose only within this many bytes"},
    {.name = "one-in",
     .description = "Choose one in so many of those, at random",
     .fallback = "1"},
    {.name = "seed", .description = "For the random choices", .fallback = "1"},
    {0},
};

const struct storm_service storm_plugin = {
    STORM_ABI,
    .name = "inject",
    .description = "Delays or fails requests, or crashes, for tests.",
    .options = options,
    .ops = STORM_ALL_OPS,
    .create = create,
    .submit = submit,
    .command = command,
    .destroy = free,
};
