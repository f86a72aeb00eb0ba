#include "daemon/commands.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/report.h"
#include "daemon/rescan.h"

#define PROTOCOL_VERSION 3

/* ---- status ---- */

static json_t *describe_legs(const struct relay *relay)
{
    json_t *list = json_array();

    for (size_t i = 0; i < relay->leg_count; i++) {
        const struct leg *leg = &relay->legs[i]->leg;
        const struct url *url = &leg->initiator.url;
        bool is_up = leg->was_ready && !leg->is_lost;
        json_t *entry = report_fields(STORM_FIELDS(
            STORM_TEXT("portal", url->portal.text),
            STORM_TEXT("target", url->target), STORM_NUMBER("lun", url->lun),
            STORM_TEXT("state", is_up ? "connected" : "connecting")));

        json_object_set_new(entry, "error",
                            leg->is_lost ? report_text(leg->trouble.message)
                                         : json_null());
        json_array_append_new(list, entry);
    }
    return list;
}

static json_t *describe_sessions(const struct relay *relay)
{
    json_t *list = json_array();
    const struct session *session;

    TAILQ_FOREACH(session, &relay->target.sessions, link)
        if (session->state == SESSION_NORMAL)
            json_array_append_new(
                list, report_fields(STORM_FIELDS(
                          STORM_TEXT("initiator", session->initiator),
                          STORM_TEXT("address", session->peer.text),
                          STORM_TEXT("account", session->account))));
    return list;
}

static json_t *describe_services(const struct relay *relay)
{
    json_t *list = json_array();

    for (size_t i = 0; i < relay->stack.count; i++) {
        const struct storm_stage *stage = &relay->stack.stages[i];
        struct storm_report report = {
            .object = report_fields(
                STORM_FIELDS(STORM_TEXT("name", stage->service.name)))};

        if (relay->state == RELAY_SERVING && stage->service.status)
            stage->service.status(stage->self, &report);
        json_array_append_new(list, report.object);
    }
    return list;
}

static json_t *describe_counters(const struct lun_counters *counters)
{
    return report_fields(
        STORM_FIELDS(STORM_NUMBER("reads", counters->reads),
                     STORM_NUMBER("writes", counters->writes),
                     STORM_NUMBER("flushes", counters->flushes),
                     STORM_NUMBER("read_bytes", counters->read_bytes),
                     STORM_NUMBER("written_bytes", counters->written_bytes),
                     STORM_NUMBER("errors", counters->errors)));
}

static json_t *describe_copy(const struct copy *copy)
{
    if (copy->phase == COPY_IDLE)
        return json_null();
    return report_fields(STORM_FIELDS(
        STORM_TEXT("phase",
                   copy->phase == COPY_COPYING ? "copying" : "verifying"),
        STORM_NUMBER("bytes_done", copy->done),
        STORM_NUMBER("bytes_total", copy->total),
        STORM_NUMBER("checkpoint", copy->checkpoint)));
}

static int status(struct relay *relay, json_t *request,
                  struct storm_report *reply, struct storm_error *error)
{
    static const char *const states[] = {"waiting", "opening", "serving",
                                         "copying", "stopping"};
    const struct lun *lun = &relay->target.lun;
    struct storm_geometry geometry =
        lun->disk ? lun->disk->geometry : (struct storm_geometry){0};

    storm_report_add(
        reply, STORM_FIELDS(STORM_NUMBER("protocol", PROTOCOL_VERSION),
                            STORM_NUMBER("pid", getpid()),
                            STORM_TEXT("state", states[relay->state]),
                            STORM_NUMBER("size", geometry.size),
                            STORM_NUMBER("block_size", geometry.block_size)));
    json_object_set_new(reply->object, "legs", describe_legs(relay));
    json_object_set_new(reply->object, "sessions", describe_sessions(relay));
    json_object_set_new(reply->object, "services", describe_services(relay));
    json_object_set_new(reply->object, "counters",
                        describe_counters(&lun->counters));
    json_object_set_new(reply->object, "copy", describe_copy(&relay->copy));
    return 0;
}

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

static int set_accounts(struct relay *relay, json_t *request,
                        struct storm_report *reply, struct storm_error *error)
{
    struct accounts accounts;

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

static int start(struct relay *relay, json_t *request,
                 struct storm_report *reply, struct storm_error *error)
{
    uint8_t keys[COMMAND_MAX_SIZE / 2];

    if (relay->state != RELAY_WAITING)
        return storm_fail(error, EALREADY, "the relay has already started");
    if (take_secret(relay->backend_secret, request, "backend_secret", error) <
            0 ||
        take_secret(relay->plain_secret, request, "plain_secret", error) < 0)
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

/* ---- rescan and service ---- */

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
    return stage->service.command(stage->self, text_at(request, "action"),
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
