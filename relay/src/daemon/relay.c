#include "daemon/relay.h"

#include <inttypes.h>
#include <string.h>

#include "core/error.h"
#include "core/event.h"
#include "core/format.h"
#include "core/pass.h"
#include "daemon/conversion.h"
#include "daemon/identity.h"
#include "daemon/legs.h"
#include "daemon/secrets.h"
#include "target/presence.h"

#define FAIR_DIALLING_MS 2000

extern const struct storm_service storm_cache, storm_dedup, storm_disperse,
    storm_encrypt, storm_insight, storm_monitor, storm_replicate;

const struct storm_service *const relay_builtins[] = {
    &storm_cache,   &storm_dedup,   &storm_disperse,  &storm_encrypt,
    &storm_insight, &storm_monitor, &storm_replicate, NULL};

static void close_legs(void *context)
{
    struct relay *relay = context;

    for (size_t i = 0; i < relay->leg_count; i++)
        leg_close(&relay->legs[i]->leg);
    loop_stop();
}

static void finish(struct relay *relay)
{
    relay->state = RELAY_STOPPING;
    stack_dismantle(&relay->stack, close_legs, relay);
}

/* ---- Stopping ---- */

static void last_flush_done(void *context, struct storm_io *io, int err)
{
    struct relay *relay = context;

    storm_io_free(io);
    if (err < 0)
        storm_fail(&relay->outcome, -err, "the last flush failed: %s",
                   strerror(-err));
    if (!relay->plain) {
        relay_event(STORM_INFO, "stopped", NULL);
    } else if (err == 0) {
        relay_event(STORM_INFO, "copied",
                    STORM_FIELDS(STORM_NUMBER("bytes", relay->copy.total)));
        log_line("copied and verified %" PRIu64 " bytes", relay->copy.total);
    }
    finish(relay);
}

static void stack_is_quiet(void *context)
{
    struct relay *relay = context;

    if (relay->outcome.code)
        finish(relay);
    else
        storm_io_submit(stack_top(&relay->stack),
                        storm_io_new(STORM_FLUSH, 0, 0, NULL), last_flush_done,
                        relay);
}

/* No flush: a host may have reserved the LUN, and flushes for itself. */
static void passive_stack_is_quiet(void *context)
{
    relay_event(STORM_INFO, "stopped", NULL);
    finish(context);
}

static void passages_are_quiet(void *context)
{
    struct relay *relay = context;

    stack_quiesce(&relay->stack, passive_stack_is_quiet, relay);
}

static void target_is_quiet(void *context)
{
    struct relay *relay = context;

    if (--relay->targets_awaited)
        return;
    if (relay->config->is_passive)
        passive_stop(&relay->passive, passages_are_quiet, relay);
    else
        stack_quiesce(&relay->stack, stack_is_quiet, relay);
}

void relay_stop(struct relay *relay)
{
    relay->state = RELAY_STOPPING;
    relay->targets_awaited = 2;
    exports_stop(&relay->exports, target_is_quiet, relay);
    target_stop(&relay->target, target_is_quiet, relay);
}

static int stop_for_service(struct stack *stack, struct storm_error *error)
{
    struct relay *relay = CONTAINER(stack, struct relay, stack);

    if (relay->state != RELAY_SERVING || relay->config->is_passive)
        return storm_fail(error, EAGAIN, "the relay is not serving actively");
    if (presence_check_none(&relay->target, error) < 0)
        return -error->code;
    relay_stop(relay);
    return 0;
}

static void copy_ended(struct copy *copy, const struct storm_error *error)
{
    struct relay *relay = CONTAINER(copy, struct relay, copy);

    relay->state = RELAY_STOPPING;
    if (error)
        relay->outcome = *error;
    stack_quiesce(&relay->stack, stack_is_quiet, relay);
}

/* ---- Starting ---- */

static void announce(struct relay *relay, const char *type)
{
    const struct storm_geometry *geometry = &stack_top(&relay->stack)->geometry;

    relay_event(STORM_INFO, type,
                STORM_FIELDS(STORM_NUMBER("size", geometry->size),
                             STORM_NUMBER("block_size", geometry->block_size)));
}

static void volume_grew(void *context)
{
    struct relay *relay = context;

    target_raise_attention(&relay->target, SENSE_CAPACITY_CHANGED);
    passive_raise_attention(&relay->passive, SENSE_CAPACITY_CHANGED);
    announce(relay, "resized");
}

static int serve(struct relay *relay)
{
    const struct config *config = relay->config;
    const struct leg *backend = &relay->legs[0]->leg;
    const struct storm_stage *base = stack_base(&relay->stack);
    struct storm_disk *top = stack_top(&relay->stack);
    struct lun *lun = &relay->target.lun;

    lun->disk = top;
    choose_serial(config, backend,
                  base ? base->identity : backend->facts.identity,
                  lun->lasting_serial);
    vary_serial(strcpy(lun->serial, lun->lasting_serial), top, &relay->stack,
                1);
    if ((config->is_passive &&
         passive_check(&relay->passive, &relay->outcome) < 0) ||
        target_listen(&relay->target, &relay->outcome) < 0)
        return -relay->outcome.code;
    relay->state = RELAY_SERVING;
    stack_start(&relay->stack);
    top->grew = volume_grew;
    top->user = relay;
    exports_start(&relay->exports);
    announce(relay, "ready");
    log_line("serving iscsi://%s/%s/%u", config->listen.text,
             config->backend.target, config->backend.lun);
    return 0;
}

static void start_copy(struct relay *relay)
{
    relay->state = RELAY_COPYING;
    relay->copy.ended = copy_ended;
    stack_start(&relay->stack);
    copy_start(&relay->copy, relay->config->resume_at);
}

/* On a worker. */
static void open_stack(void *context)
{
    struct relay *relay = context;
    struct storm_error error;
    int err;

    if (relay->config->action == ACTION_FORMAT)
        err = format_volume(&relay->stack, relay->config->force, &error);
    else if (relay->config->action == ACTION_ERASE)
        err = erase_volume(&relay->stack, &error);
    else if (relay->plain)
        err = conversion_open(relay, &error);
    else
        err = open_volume(&relay->stack, &error);
    if (err < 0)
        relay->outcome = error;
}

static void stack_opened(void *context)
{
    struct relay *relay = context;
    enum action action = relay->config->action;

    if (relay->outcome.code) {
        finish(relay);
    } else if (relay->plain) {
        start_copy(relay);
    } else if (action != ACTION_SERVE || serve(relay) < 0) {
        if (action == ACTION_CHECK)
            announce(relay, "checked");
        finish(relay);
    }
}

/* A choice may end before a leg has had its chance. */
static void name_unreached(const struct relay *relay)
{
    bool had_time = loop_now() - relay->dialled_at >= FAIR_DIALLING_MS;

    for (size_t i = 0; i < relay->leg_count; i++) {
        const struct storm_leg_state *leg = &relay->legs[i]->leg.shown;

        if (!leg->is_connected && (leg->trouble.code || had_time))
            relay_event(STORM_INFO, "unreached",
                        STORM_FIELDS(STORM_TEXT("url", leg->url)));
    }
}

static void base_assembled(struct task *task)
{
    struct relay *relay = CONTAINER(task, struct relay, assembled);

    relay->outcome = stack_base(&relay->stack)->failure;
    if (relay->config->action == ACTION_CHOOSE)
        name_unreached(relay);
    if (relay->outcome.code || relay->config->action == ACTION_CHOOSE)
        finish(relay);
    else
        storm_work(open_stack, stack_opened, relay);
}

static void legs_opened(struct relay *relay)
{
    struct storm_stage *base = stack_base(&relay->stack);

    relay->assembled.run = base_assembled;
    if (base)
        stage_assemble(base, &relay->assembled);
    else
        storm_work(open_stack, stack_opened, relay);
}

static void leg_opened(struct leg *leg, const struct storm_error *error)
{
    struct relay *relay = CONTAINER(leg, struct relay_leg, leg)->relay;

    if (error) {
        relay->outcome = *error;
        fail_about(&relay->outcome, leg->initiator.url.portal.text);
        finish(relay);
    } else if (--relay->legs_awaited == 0) {
        legs_opened(relay);
    }
}

void relay_start(struct relay *relay)
{
    bool is_dry = relay->config->dry_run;
    struct storm_error error;

    relay->state = RELAY_OPENING;
    relay->dialled_at = loop_now();
    if (stack_create(&relay->stack, &error) < 0 ||
        (!is_dry && legs_assign_secrets(relay, &error) < 0))
        relay->outcome = error;
    if (relay->outcome.code || is_dry) {
        finish(relay);
        return;
    }
    for (size_t i = 0; i < relay->leg_count && !relay->outcome.code; i++) {
        struct leg *leg = &relay->legs[i]->leg;

        relay->legs_awaited += !leg->is_taken;
        leg->opened = leg_opened;
        leg_open(leg);
    }
    if (relay->legs_awaited == 0)
        legs_opened(relay);
}

/* ---- Putting it together ---- */

static void divert(struct target *target, int socket)
{
    passive_accept(&CONTAINER(target, struct relay, target)->passive, socket);
}

static int init_passive(struct relay *relay, struct storm_error *error)
{
    struct passive *passive = &relay->passive;

    passive->target = &relay->target;
    passive->leg = &relay->legs[0]->leg;
    passive->export =
        (struct export){&relay->stack, relay->config->backend.lun};
    passive_init(passive);
    relay->target.divert = divert;
    return stack_check_passive(&relay->stack, error);
}

int relay_init(struct relay *relay, const struct config *config,
               struct storm_error *error)
{
    relay->config = config;
    relay->stack.builtins = relay_builtins;
    relay->stack.run = config_run(config);
    relay->stack.stop = stop_for_service;
    relay->target.name = config->backend.target;
    relay->target.lun.number = config->backend.lun;
    relay->target.lun.reservations_file = config->reservations_file;
    target_init(&relay->target);
    exports_init(&relay->exports, &relay->stack, &relay->target);

    if (legs_init(relay, error) < 0)
        return -error->code;
    for (size_t i = 0; i < config->service_count; i++)
        if (stack_add(&relay->stack, config->services[i], error) < 0)
            return -error->code;
    if (config->action == ACTION_SERVE && !config->is_passive &&
        stack_supply_classes(&relay->stack, error) < 0)
        return -error->code;
    if (config->insight_memory)
        stack_limit_insight(&relay->stack, config->insight_memory);
    if (config->action == ACTION_CHOOSE && !stack_base(&relay->stack))
        return storm_fail(error, EINVAL,
                          "nothing to choose: no --service keeps copies");
    if (config->is_passive && init_passive(relay, error) < 0)
        return -error->code;
    if (config->accounts_file &&
        accounts_from_file(&relay->target.accounts, config->accounts_file,
                           error) < 0)
        return -error->code;
    if (config->target_account_file &&
        account_from_file(&relay->target.own_account,
                          config->target_account_file, error) < 0)
        return -error->code;
    /* Before any login, which would take over a serving relay's session. */
    if (config->action == ACTION_SERVE && !config->dry_run)
        return target_bind(&relay->target, &config->listen, error);
    return 0;
}

void relay_destroy(struct relay *relay)
{
    exports_destroy(&relay->exports);
    stack_destroy(&relay->stack);
    legs_free(relay);
}
