#include "daemon/legs.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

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
    leg->initiator.digests = relay->config->backend_digests;
    leg->initiator.route.allowed = &relay->config->redirects;
    choose_isid(relay->config, leg);
    leg_init(leg);
    *disk = &leg->disk;
    return portal_resolve(&url->portal, &leg->initiator.route.home, error);
}

static int add_service_leg(struct stack *stack, const char *text,
                           struct storm_disk **disk, struct storm_error *error)
{
    struct relay *relay = CONTAINER(stack, struct relay, stack);
    struct url url;

    if (url_parse(&url, text, error) < 0 ||
        add_leg(relay, &url, disk, error) < 0)
        return -error->code;
    relay->legs[relay->leg_count - 1]->url = must(strdup(text));
    return 0;
}

static int add_plain_leg(struct relay *relay, struct storm_error *error)
{
    const struct config *config = relay->config;
    struct storm_disk *disk;

    if (add_leg(relay, &config->plain, &disk, error) < 0)
        return -error->code;
    relay->plain = &relay->legs[relay->leg_count - 1]->leg;
    relay->plain->never_writes = config->action == ACTION_IMPORT;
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
    if (config->backend_account_file &&
        account_from_file(&relay->backend_account, config->backend_account_file,
                          error) < 0)
        return -error->code;
    if (config->leg_secrets_file &&
        accounts_from_file(&relay->leg_secrets, config->leg_secrets_file,
                           error) < 0)
        return -error->code;
    if (!config->backend_secret_file)
        return 0;
    return secret_from_file(relay->backend_secret, config->backend_secret_file,
                            error);
}

/* By its whole URL, since two targets may have one user and two secrets. */
static const struct account *own_account(const struct relay *relay,
                                         const struct leg *leg)
{
    const char *url = CONTAINER(leg, struct relay_leg, leg)->url;

    return accounts_find(&relay->leg_secrets, url)
               ?: accounts_find(&relay->leg_secrets, leg->initiator.url.user);
}

/* Further legs that are given no secrets share the back end's. */
static int assign_secret(struct relay *relay, struct leg *leg,
                         struct storm_error *error)
{
    const char *user = leg->initiator.url.user;
    const char *secret = relay->backend_secret, *file = "backend-secret";

    if (leg == relay->plain) {
        secret = relay->plain_secret;
        file = "plain-secret";
    } else if (leg != &relay->legs[0]->leg &&
               (relay->leg_secrets.count || !*secret)) {
        const struct account *own = own_account(relay, leg);

        secret = own ? own->secret : "";
        file = "leg-secrets";
    }
    leg->initiator.credentials.secret = secret;
    if (*user && !*secret)
        return storm_fail(error, EINVAL,
                          "the URL's user needs a secret; give that of %s in "
                          "--%s-file",
                          user, file);
    return 0;
}

static int assign_proof(struct relay *relay, struct storm_error *error)
{
    struct initiator *backend = &relay->legs[0]->leg.initiator;
    const struct account *account = &relay->backend_account;

    if (!*account->name)
        return 0;
    if (!*backend->url.user)
        return storm_fail(error, EINVAL, "mutual CHAP needs USER@ in the URL");
    /* Or an impostor could have the relay answer its own challenge. */
    if (!strcmp(account->secret, relay->backend_secret))
        return storm_fail(error, EINVAL,
                          "mutual CHAP needs a different secret in each "
                          "direction");
    backend->credentials.target_user = account->name;
    backend->credentials.target_secret = account->secret;
    return 0;
}

int legs_assign_secrets(struct relay *relay, struct storm_error *error)
{
    for (size_t i = 0; i < relay->leg_count; i++)
        if (assign_secret(relay, &relay->legs[i]->leg, error) < 0)
            return -error->code;
    return assign_proof(relay, error);
}

void legs_free(struct relay *relay)
{
    for (size_t i = 0; i < relay->leg_count; i++) {
        freeaddrinfo(relay->legs[i]->leg.initiator.route.home);
        free(relay->legs[i]->url);
        free(relay->legs[i]);
    }
}
