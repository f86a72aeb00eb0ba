#include "daemon/status.h"

#include <unistd.h>

#include "core/report.h"

#define PROTOCOL_VERSION 3

static json_t *describe_legs(const struct relay *relay)
{
    json_t *list = json_array();

    for (size_t i = 0; i < relay->leg_count; i++) {
        const struct leg *leg = &relay->legs[i]->leg;
        const struct url *url = &leg->initiator.url;
        bool is_up = leg->shown.is_connected;
        json_t *entry = report_fields(STORM_FIELDS(
            STORM_TEXT("portal", url->portal.text),
            STORM_TEXT("target", url->target), STORM_NUMBER("lun", url->lun),
            STORM_TEXT("state", is_up ? "connected" : "connecting")));

        json_object_set_new(entry, "error",
                            leg->is_lost ? report_text(leg->trouble.message)
                                         : json_null());
        if (leg->is_taken)
            json_object_set_new(entry, "optional", json_true());
        json_array_append_new(list, entry);
    }
    return list;
}

static void add_session(json_t *list, const char *initiator,
                        const struct portal *peer, const char *account)
{
    json_array_append_new(
        list, report_fields(STORM_FIELDS(STORM_TEXT("initiator", initiator),
                                         STORM_TEXT("address", peer->text),
                                         STORM_TEXT("account", account))));
}

static json_t *describe_sessions(const struct relay *relay)
{
    json_t *list = json_array();
    const struct session *session;
    const struct passage *passage;

    TAILQ_FOREACH(session, &relay->target.sessions, link)
        if (session->state == SESSION_NORMAL)
            add_session(list, session->initiator, &session->peer,
                        session->account);
    TAILQ_FOREACH(passage, &relay->passive.passages, link)
        if (passage_has_session(passage))
            add_session(list, passage->negotiation.initiator, &passage->peer,
                        passage->negotiation.account);
    return list;
}

static json_t *describe_stage(const struct relay *relay,
                              const struct storm_stage *stage)
{
    if (!stage)
        return json_null();

    struct storm_report report = {
        .object = report_fields(
            STORM_FIELDS(STORM_TEXT("name", stage->service.name)))};

    if (relay->state == RELAY_SERVING ||
        (relay->state == RELAY_COPYING && stage->is_live))
        stage_status(stage, &report);
    return report.object;
}

/* Each has the place of its --service. */
static json_t *describe_services(const struct relay *relay)
{
    json_t *list = json_array();

    for (size_t i = 0; i < relay->stack.count; i++)
        if (!relay->stack.stages[i].is_unasked)
            json_array_append_new(
                list, describe_stage(relay, &relay->stack.stages[i]));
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
                     STORM_NUMBER("read_us", counters->read_us),
                     STORM_NUMBER("write_us", counters->write_us),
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

void status_report(const struct relay *relay, struct storm_report *reply)
{
    static const char *const states[] = {"waiting", "opening", "serving",
                                         "copying", "stopping"};
    const struct lun *lun = &relay->target.lun;
    struct storm_geometry geometry =
        lun->disk ? lun->disk->geometry : (struct storm_geometry){0};

    storm_report_add(
        reply,
        STORM_FIELDS(STORM_NUMBER("protocol", PROTOCOL_VERSION),
                     STORM_NUMBER("pid", getpid()),
                     STORM_TEXT("state", states[relay->state]),
                     STORM_TEXT("mode", relay->config->is_passive ? "passive"
                                                                  : "active"),
                     STORM_NUMBER("size", geometry.size),
                     STORM_NUMBER("block_size", geometry.block_size)));
    json_object_set_new(reply->object, "legs", describe_legs(relay));
    json_object_set_new(reply->object, "sessions", describe_sessions(relay));
    json_object_set_new(reply->object, "services", describe_services(relay));
    json_object_set_new(reply->object, "insight",
                        describe_stage(relay, stack_insight(&relay->stack)));
    json_object_set_new(reply->object, "counters",
                        describe_counters(&lun->counters));
    json_object_set_new(reply->object, "copy", describe_copy(&relay->copy));
    exports_describe(&relay->exports, reply);
}
