#include "daemon/commands.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/error.h"
#include "core/report.h"
#include "daemon/rescan.h"
#include "daemon/status.h"

/* ---- set-accounts and start ---- */

static const char *text_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));

    return text ? text : "";
}

static int parse_accounts(const json_t *list, struct accounts *accounts,
                          struct storm_error *error)
{
    json_t *entry;
    size_t i;

    *accounts = (struct accounts){.required = true};
    if (!json_is_array(list))
        return storm_fail(error, EINVAL, "accounts must be a list");
    json_array_foreach(list, i, entry)
        if (accounts_add(accounts, text_at(entry, "name"),
                         text_at(entry, "secret"), error) < 0)
            return -error->code;
    return 0;
}

static int no_accounts(struct storm_error *error)
{
    return storm_fail(error, EINVAL,
                      "a passive relay has no accounts: initiators log in to "
                      "the storage itself");
}

static int set_accounts(struct relay *relay, json_t *request,
                        struct storm_report *reply, struct storm_error *error)
{
    struct accounts accounts;

    if (relay->config->is_passive)
        return no_accounts(error);
    if (parse_accounts(json_object_get(request, "accounts"), &accounts, error) <
        0)
        return -error->code;
    target_set_accounts(&relay->target, &accounts);
    return 0;
}

/* The stages' keys are put one after another in room, which is big enough. */
static int parse_keys(struct stack *stack, json_t *keys, uint8_t *room,
                      struct storm_error *error)
{
    const char *name;
    json_t *value;

    if (keys && !json_is_object(keys))
        return storm_fail(error, EINVAL, "keys must be an object");
    json_object_foreach(keys, name, value) {
        struct storm_stage *stage = stack_find(stack, name);
        const char *hex = text_at(keys, name);
        int length = storm_hex_decode(room, strlen(hex) / 2, hex);

        if (!stage)
            return storm_fail(error, EINVAL, "there is no service %s", name);
        if (length <= 0)
            return storm_fail(error, EINVAL, "the key of %s is not hex", name);
        stage->key = room;
        stage->key_length = length;
        room += length;
    }
    return 0;
}

static int take_secret(char *secret, const json_t *request, const char *name,
                       struct storm_error *error)
{
    const char *text = text_at(request, name);

    if (strlen(text) > CHAP_TEXT_MAX)
        return storm_fail(error, EINVAL, "%s is over %d bytes", name,
                          CHAP_TEXT_MAX);
    if (*text)
        strcpy(secret, text);
    return 0;
}

static int take_account(struct account *account, const json_t *request,
                        const char *name, struct storm_error *error)
{
    const json_t *entry = json_object_get(request, name);
    struct accounts accounts = {0};

    if (!entry)
        return 0;
    if (accounts_add(&accounts, text_at(entry, "name"),
                     text_at(entry, "secret"), error) < 0)
        return fail_about(error, name);
    *account = accounts.entries[0];
    return 0;
}

static int start(struct relay *relay, json_t *request,
                 struct storm_report *reply, struct storm_error *error)
{
    const json_t *leg_secrets = json_object_get(request, "leg_secrets");
    uint8_t keys[COMMAND_MAX_SIZE / 2];

    if (relay->state != RELAY_WAITING)
        return storm_fail(error, EALREADY, "the relay has already started");
    if (relay->config->is_passive && json_object_get(request, "target_account"))
        return no_accounts(error);
    if (take_secret(relay->backend_secret, request, "backend_secret", error) <
            0 ||
        take_secret(relay->plain_secret, request, "plain_secret", error) < 0 ||
        take_account(&relay->backend_account, request, "backend_account",
                     error) < 0 ||
        (leg_secrets &&
         parse_accounts(leg_secrets, &relay->leg_secrets, error) < 0) ||
        take_account(&relay->target.own_account, request, "target_account",
                     error) < 0)
        return -error->code;

    int err = parse_keys(&relay->stack, json_object_get(request, "keys"), keys,
                         error);
    if (!err && json_object_get(request, "accounts"))
        err = set_accounts(relay, request, reply, error);
    if (!err)
        relay_start(relay);
    stack_forget_keys(&relay->stack);
    explicit_bzero(keys, sizeof keys);
    return err;
}

/* ---- set-exports ---- */

/* With no name, the first that keeps versions. */
static struct storm_stage *find_keeper(struct stack *stack, const char *name)
{
    struct storm_stage *named = stack_find(stack, name);

    for (struct storm_stage *at = stack->stages;
         at < stack->stages + stack->count; at++)
        if (at->service.open_version && (at == named || !*name))
            return at;
    return NULL;
}

/* To look a name up would stall the loop. */
static int parse_listen(struct portal *portal, const char *text,
                        struct storm_error *error)
{
    struct in6_addr address;

    if (portal_parse(portal, text, error) < 0)
        return fail_about(error, "listen");
    if (!inet_pton(AF_INET, portal->host, &address) &&
        !inet_pton(AF_INET6, portal->host, &address))
        return storm_fail(error, EINVAL, "listen needs an address, not a name");
    return 0;
}

static int parse_lun(unsigned *lun, const json_t *given,
                     struct storm_error *error)
{
    json_int_t number = json_integer_value(given);

    if (!given)
        return 0;
    if (!json_is_integer(given) || number < 0 || number > ISCSI_LUN_MAX)
        return storm_fail(error, EINVAL, "lun must be a number from 0 to %d",
                          ISCSI_LUN_MAX);
    *lun = number;
    return 0;
}

static int parse_export(struct relay *relay, const json_t *entry,
                        struct export_order *order, struct storm_error *error)
{
    const char *version = text_at(entry, "version");
    const char *target = text_at(entry, "target");
    size_t room = sizeof order->target;

    order->stage = find_keeper(&relay->stack, text_at(entry, "service"));
    if (!order->stage)
        return storm_fail(error, EINVAL, "no such service keeps versions");
    if (!*version || strlen(version) >= sizeof order->version)
        return storm_fail(error, EINVAL, "version must have 1 to %zu bytes",
                          sizeof order->version - 1);
    strcpy(order->version, version);

    size_t length = *target ? snprintf(order->target, room, "%s", target)
                            : snprintf(order->target, room, "%s:%s",
                                       relay->target.name, version);
    if (length >= room || !iscsi_name_is_valid(order->target))
        return storm_fail(error, EINVAL,
                          "target must have 1 to %d characters, and no spaces",
                          ISCSI_NAME_MAX);
    order->lun = relay->target.lun.number;
    if (parse_listen(&order->listen, text_at(entry, "listen"), error) < 0 ||
        parse_lun(&order->lun, json_object_get(entry, "lun"), error) < 0)
        return -error->code;
    return parse_accounts(json_object_get(entry, "accounts"), &order->accounts,
                          error);
}

static int parse_exports(struct relay *relay, const json_t *list,
                         struct export_order *orders, struct storm_error *error)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        if (parse_export(relay, json_array_get(list, i), &orders[i], error) < 0)
            return storm_fail(error, error->code, "export %zu: %s", i + 1,
                              error->message);
        for (size_t j = 0; j < i; j++)
            if (orders[j].stage == orders[i].stage &&
                !strcmp(orders[j].version, orders[i].version))
                return storm_fail(error, EINVAL, "'%s' is given twice",
                                  orders[i].version);
    }
    return 0;
}

static int set_exports(struct relay *relay, json_t *request,
                       struct storm_report *reply, struct storm_error *error)
{
    const json_t *list = json_object_get(request, "exports");
    size_t count = json_array_size(list);

    if (relay->config->action != ACTION_SERVE || relay->config->is_passive)
        return storm_fail(error, EINVAL,
                          "only a relay that serves actively has exports");
    if (relay->state == RELAY_STOPPING)
        return storm_fail(error, EAGAIN, "the relay is stopping");
    if (!json_is_array(list) || count > EXPORTS_MAX)
        return storm_fail(error, EINVAL, "exports must be a list of at most %d",
                          EXPORTS_MAX);

    size_t size = MAX(count, 1) * sizeof(struct export_order);
    struct export_order *orders = allocate_zeroed(size);
    int err = parse_exports(relay, list, orders, error)
                  ?: exports_set(&relay->exports, orders, count, reply, error);

    explicit_bzero(orders, size);
    free(orders);
    return err;
}

/* ---- status, rescan and service ---- */

static int status(struct relay *relay, json_t *request,
                  struct storm_report *reply, struct storm_error *error)
{
    status_report(relay, reply);
    return 0;
}

static int not_serving(struct storm_error *error)
{
    return storm_fail(error, EAGAIN, "the relay is not serving");
}

static int rescan(struct relay *relay, json_t *request,
                  struct storm_report *reply, struct storm_error *error)
{
    if (relay->state != RELAY_SERVING)
        return not_serving(error);
    return rescan_start(relay, reply, error);
}

static int ask_service(struct relay *relay, json_t *request,
                       struct storm_report *reply, struct storm_error *error)
{
    const char *name = text_at(request, "service");
    struct storm_stage *stage = stack_find(&relay->stack, name);

    if (relay->state != RELAY_SERVING)
        return not_serving(error);
    if (!stage || !stage->service.command)
        return storm_fail(error, EINVAL, "no service \"%s\" takes commands",
                          name);
    return stage_command(stage, text_at(request, "action"),
                         text_at(request, "argument"), reply, error);
}

static int dispatch(struct relay *relay, json_t *request,
                    struct storm_report *reply, struct storm_error *error)
{
    static const struct {
        const char *name;
        __typeof__(dispatch) *run;
    } commands[] = {
        {"status", status},
        {"start", start},
        {"set-accounts", set_accounts},
        {"set-exports", set_exports},
        {"rescan", rescan},
        {"service", ask_service},
    };
    const char *name = text_at(request, "command");

    /* The parser's own message is not used: it quotes the input. */
    if (!json_is_object(request))
        return storm_fail(error, EINVAL, "the request is not a JSON object");
    for (size_t i = 0; i < COUNT(commands); i++)
        if (!strcmp(commands[i].name, name))
            return commands[i].run(relay, request, reply, error);
    return storm_fail(error, EINVAL, "unknown command \"%s\"", name);
}

void commands_run(struct relay *relay, const char *line, size_t length,
                  struct storm_report *reply)
{
    struct storm_error error;
    json_t *request = NULL;
    int err = storm_fail(&error, EMSGSIZE, "the request is over %u bytes",
                         COMMAND_MAX_SIZE);

    if (length <= COMMAND_MAX_SIZE) {
        request = json_loadb(line, length, 0, NULL);
        err = dispatch(relay, request, reply, &error);
    }
    if (!reply->is_held)
        storm_report_finish(reply, err < 0 ? &error : NULL);
    json_decref(request);
}
