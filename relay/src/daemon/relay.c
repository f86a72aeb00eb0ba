#include "daemon/relay.h"

#include <gcrypt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/error.h"
#include "core/event.h"
#include "core/format.h"
#include "daemon/conversion.h"
#include "daemon/secrets.h"

extern const struct storm_service storm_encrypt;

static const struct storm_service *const builtins[] = {&storm_encrypt, NULL};

static void finish(struct relay *relay)
{
    relay->state = RELAY_STOPPING;
    for (size_t i = 0; i < relay->leg_count; i++)
        leg_close(&relay->legs[i]->leg);
    loop_stop();
}

/* ---- Identities ---- */

/* Hashes a label together with the name of the leg's LUN. */
static void derive(uint8_t hash[32], const struct leg *leg, const char *label)
{
    const struct url *url = &leg->initiator.url;
    char *text;
    int length = asprintf(&text, "%s %s %u", label, url->target, url->lun);

    gcry_md_hash_buffer(GCRY_MD_SHA256, hash, must(length < 0 ? NULL : text),
                        length);
    free(text);
}

/* A relay that is started again has the same ISID, so its login makes the
 * target drop the old session, with any write that is still queued there. An
 * action has one of its own, and disturbs no relay. */
static void choose_isid(const struct config *config, struct leg *leg)
{
    char host[HOST_NAME_MAX + 1] = "", label[sizeof host + PORTAL_TEXT_SIZE];
    uint8_t hash[32];

    gethostname(host, sizeof host - 1);
    snprintf(label, sizeof label, "%s %s", host, config->listen.text);
    if (config->action == ACTION_SERVE)
        derive(hash, leg, label);
    else
        gcry_create_nonce(hash, ISCSI_ISID_SIZE);
    hash[0] = 0x80; /* The random format. */
    memcpy(leg->initiator.credentials.isid, hash, ISCSI_ISID_SIZE);
}

/* Not the back end's own serial, or multipath on a host that sees both would
 * take the two for paths to one disk. */
static void choose_serial(struct relay *relay)
{
    const struct leg *backend = &relay->legs[0]->leg;
    char *serial = relay->target.lun.serial;
    char label[2 * sizeof backend->facts.identity + 1];
    uint8_t hash[32];

    if (relay->config->serial) {
        strcpy(serial, relay->config->serial);
        return;
    }
    storm_hex_encode(label, backend->facts.identity,
                     sizeof backend->facts.identity);
    derive(hash, backend, label);
    storm_hex_encode(serial, hash, 16);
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

static void target_is_quiet(void *context)
{
    struct relay *relay = context;

    stack_quiesce(&relay->stack, stack_is_quiet, relay);
}

void relay_stop(struct relay *relay)
{
    relay->state = RELAY_STOPPING;
    target_stop(&relay->target, target_is_quiet, relay);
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
    announce(relay, "resized");
}

static int serve(struct relay *relay)
{
    const struct config *config = relay->config;
    struct storm_disk *top = stack_top(&relay->stack);

    if (target_listen(&relay->target, &relay->outcome) < 0)
        return -relay->outcome.code;
    relay->state = RELAY_SERVING;
    relay->target.lun.disk = top;
    choose_serial(relay);
    stack_start(&relay->stack);
    top->grew = volume_grew;
    top->user = relay;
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

static void leg_opened(struct leg *leg, const struct storm_error *error)
{
    struct relay *relay = CONTAINER(leg, struct relay_leg, leg)->relay;

    if (error) {
        relay->outcome = *error;
        fail_about(&relay->outcome, leg->initiator.url.portal.text);
        finish(relay);
    } else if (++relay->legs_open == relay->leg_count) {
        storm_work(open_stack, stack_opened, relay);
    }
}

static int check_secrets(const struct relay *relay, struct storm_error *error)
{
    for (size_t i = 0; i < relay->leg_count; i++) {
        const struct leg *leg = &relay->legs[i]->leg;

        if (*leg->initiator.url.user && !*leg->initiator.credentials.secret)
            return storm_fail(error, EINVAL,
                              "the URL's user needs a secret; give it in "
                              "--%s-secret-file",
                              leg == relay->plain ? "plain" : "backend");
    }
    return 0;
}

void relay_start(struct relay *relay)
{
    bool is_dry = relay->config->dry_run;
    struct storm_error error;

    relay->state = RELAY_OPENING;
    if (stack_create(&relay->stack, &error) < 0 ||
        (!is_dry && check_secrets(relay, &error) < 0))
        relay->outcome = error;
    if (relay->outcome.code || is_dry) {
        finish(relay);
        return;
    }
    for (size_t i = 0; i < relay->leg_count && !relay->outcome.code; i++)
        leg_open(&relay->legs[i]->leg);
}

/* ---- Putting it together ---- */

static int add_leg(struct relay *relay, const struct url *url,
                   struct storm_disk **disk, struct storm_error *error)
{
    if (relay->leg_count == RELAY_MAX_LEGS)
        return storm_fail(error, EINVAL, "more than %d legs", RELAY_MAX_LEGS);

    struct relay_leg *entry = NEW(struct relay_leg);
    struct leg *leg = &entry->leg;

    relay->legs[relay->leg_count++] = entry;
    entry->relay = relay;
    leg->opened = leg_opened;
    leg->patience_ms = relay->config->backend_timeout * 1000;
    leg->never_writes = relay->config->action == ACTION_EXPORT;
    leg->probe.wants_sole_lun = relay->config->sole_lun;
    leg->initiator.url = *url;
    leg->initiator.credentials.initiator_name = relay->config->initiator_name;
    leg->initiator.credentials.secret = relay->backend_secret;
    choose_isid(relay->config, leg);
    leg_init(leg);
    *disk = &leg->disk;
    return portal_resolve(&url->portal, &leg->initiator.addresses, error);
}

static int add_service_leg(struct stack *stack, const char *text,
                           struct storm_disk **disk, struct storm_error *error)
{
    struct url url;

    if (url_parse(&url, text, error) < 0)
        return -error->code;
    return add_leg(CONTAINER(stack, struct relay, stack), &url, disk, error);
}

static int add_plain_leg(struct relay *relay, struct storm_error *error)
{
    const struct config *config = relay->config;
    struct storm_disk *disk;

    if (add_leg(relay, &config->plain, &disk, error) < 0)
        return -error->code;
    relay->plain = CONTAINER(disk, struct leg, disk);
    relay->plain->never_writes = config->action == ACTION_IMPORT;
    relay->plain->initiator.credentials.secret = relay->plain_secret;
    if (!config->plain_secret_file)
        return 0;
    return secret_from_file(relay->plain_secret, config->plain_secret_file,
                            error);
}

int relay_init(struct relay *relay, const struct config *config,
               struct storm_error *error)
{
    relay->config = config;
    relay->stack.builtins = builtins;
    relay->stack.add_leg = add_service_leg;
    relay->target.name = config->backend.target;
    relay->target.lun.number = config->backend.lun;
    target_init(&relay->target);

    if (add_leg(relay, &config->backend, &relay->stack.volume, error) < 0 ||
        (config_copies(config) && add_plain_leg(relay, error) < 0))
        return -error->code;
    for (size_t i = 0; i < config->service_count; i++)
        if (stack_add(&relay->stack, config->services[i], error) < 0)
            return -error->code;
    if (config->backend_secret_file &&
        secret_from_file(relay->backend_secret, config->backend_secret_file,
                         error) < 0)
        return -error->code;
    if (config->accounts_file &&
        accounts_from_file(&relay->target.accounts, config->accounts_file,
                           error) < 0)
        return -error->code;
    /* Before any login, which would take over a serving relay's session. */
    if (config->action == ACTION_SERVE && !config->dry_run)
        return target_bind(&relay->target, &config->listen, error);
    return 0;
}

void relay_destroy(struct relay *relay)
{
    stack_destroy(&relay->stack);
    for (size_t i = 0; i < relay->leg_count; i++) {
        freeaddrinfo(relay->legs[i]->leg.initiator.addresses);
        free(relay->legs[i]);
    }
}
