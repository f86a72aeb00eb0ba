#include "daemon/legs.h"

#include <errno.h>
#include <stdlib.h>

#include "daemon/identity.h"
#include "daemon/secrets.h"

static int add_leg(struct relay *relay, const struct url *url,
                   struct storm_disk **disk, struct storm_error *error)
{
    if (relay->leg_count == RELAY_MAX_LEGS)
        return storm_fail(error, EINVAL, "more than %d legs", RELAY_MAX_LEGS);

    struct relay_leg *entry = NEW(struct relay_leg);
    struct leg *leg = &entry->leg;

    relay->legs[relay->leg_count++] = entry;
    entry->relay = relay;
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

int legs_init(struct relay *relay, struct storm_error *error)
{
    const struct config *config = relay->config;

    relay->stack.add_leg = add_service_leg;
    if (add_leg(relay, &config->backend, &relay->stack.volume, error) < 0 ||
        (config_copies(config) && add_plain_leg(relay, error) < 0))
        return -error->code;
    if (!config->backend_secret_file)
        return 0;
    return secret_from_file(relay->backend_secret, config->backend_secret_file,
                            error);
}

int legs_check_secrets(const struct relay *relay, struct storm_error *error)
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

void legs_free(struct relay *relay)
{
    for (size_t i = 0; i < relay->leg_count; i++) {
        freeaddrinfo(relay->legs[i]->leg.initiator.addresses);
        free(relay->legs[i]);
    }
}
