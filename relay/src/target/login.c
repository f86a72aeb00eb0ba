#include "target/login.h"

#include <stdlib.h>
#include <string.h>

#include "core/event.h"

#define LOGIN_MAX_REQUESTS 64

struct login {
    unsigned requests;
    enum login_stage stage;
    bool introduced, is_discovery, declared;
    enum {
        AUTH_UNDECIDED,
        AUTH_WANTS_ALGORITHM,
        AUTH_WANTS_RESPONSE,
        AUTH_DONE,
    } auth;
    struct chap_challenge challenge;
    const char *refusal;
    struct text in, out;
};

static enum login_status refuse(struct session *session,
                                enum login_status status, const char *why)
{
    session->login->refusal = why;
    return status;
}

/* Discovery tells only the name and the portal, so it needs no account. */
static bool needs_chap(const struct session *session)
{
    return session->target->accounts.required && !session->login->is_discovery;
}

static enum login_status read_introduction(struct session *session)
{
    struct login *login = session->login;
    const char *initiator = text_get(&login->in, "InitiatorName");
    const char *target = text_get(&login->in, "TargetName");
    const char *type = text_get(&login->in, "SessionType");

    login->introduced = true;
    login->is_discovery = type && !strcmp(type, "Discovery");
    if (type && !login->is_discovery && strcmp(type, "Normal"))
        return refuse(session, LOGIN_BAD_SESSION_TYPE, "no such session type");
    if (!initiator || (!target && !login->is_discovery))
        return refuse(session, LOGIN_MISSING_PARAMETER,
                      "InitiatorName or TargetName is missing");
    if (!iscsi_name_is_valid(initiator))
        return refuse(session, LOGIN_INITIATOR_ERROR,
                      "InitiatorName is not a valid name");
    strcpy(session->initiator, initiator);
    if (!login->is_discovery && strcasecmp(target, session->target->name))
        return refuse(session, LOGIN_NOT_FOUND, "no such target");
    text_add_number(&login->out, "TargetPortalGroupTag", TARGET_PORTAL_GROUP);
    return LOGIN_OK;
}

static enum login_status choose_method(struct session *session,
                                       const char *methods)
{
    struct login *login = session->login;

    if (!needs_chap(session) && list_index(methods, ',', "None") >= 0) {
        text_add(&login->out, "AuthMethod", "None");
        login->auth = AUTH_DONE;
    } else if (session->target->accounts.required &&
               list_index(methods, ',', "CHAP") >= 0) {
        text_add(&login->out, "AuthMethod", "CHAP");
        login->auth = AUTH_WANTS_ALGORITHM;
    } else {
        return refuse(session, LOGIN_AUTH_FAILED,
                      needs_chap(session) ? "CHAP is required"
                                          : "the relay has no accounts");
    }
    return LOGIN_OK;
}

static enum login_status prove_identity(struct session *session)
{
    struct login *login = session->login;
    const struct account *own = &session->target->own_account;

    if (!*own->name)
        return refuse(session, LOGIN_AUTH_FAILED,
                      "the relay has no account for mutual CHAP");
    if (!chap_respond_back(&login->challenge, &login->in, own->name,
                           own->secret, &login->out))
        return refuse(session, LOGIN_AUTH_FAILED,
                      "the CHAP challenge is malformed, or the relay's own");
    return LOGIN_OK;
}

static enum login_status check_response(struct session *session)
{
    struct login *login = session->login;
    const char *name = text_get(&login->in, "CHAP_N");
    const char *response = text_get(&login->in, "CHAP_R");
    bool has_id = text_get(&login->in, "CHAP_I");
    bool has_challenge = text_get(&login->in, "CHAP_C");

    if (!name || !response || has_id != has_challenge)
        return refuse(session, LOGIN_MISSING_PARAMETER,
                      "CHAP_N, CHAP_R, CHAP_I or CHAP_C is missing");

    const struct account *account =
        accounts_find(&session->target->accounts, name);
    if (!account || !chap_verify(&login->challenge, account->secret, response))
        return refuse(session, LOGIN_AUTH_FAILED, "wrong CHAP name or secret");
    /* Or the relay's own response would do as a login (RFC 7143, 9.2.1). */
    if (!strcmp(account->secret, session->target->own_account.secret))
        return refuse(session, LOGIN_AUTH_FAILED,
                      "the account has the same secret as the target");
    if (has_challenge) {
        enum login_status status = prove_identity(session);

        if (status)
            return status;
    }
    strcpy(session->account, account->name);
    login->auth = AUTH_DONE;
    return LOGIN_OK;
}

static enum login_status authenticate(struct session *session)
{
    struct login *login = session->login;
    const char *methods = text_get(&login->in, "AuthMethod");
    const char *algorithms = text_get(&login->in, "CHAP_A");

    switch (login->auth) {
    case AUTH_UNDECIDED:
        return methods ? choose_method(session, methods) : LOGIN_OK;
    case AUTH_WANTS_ALGORITHM:
        if (!algorithms)
            return refuse(session, LOGIN_MISSING_PARAMETER,
                          "CHAP_A is missing");
        if (!chap_issue(&login->challenge, algorithms, &login->out))
            return refuse(session, LOGIN_AUTH_FAILED,
                          "no CHAP algorithm in common");
        login->auth = AUTH_WANTS_RESPONSE;
        return LOGIN_OK;
    case AUTH_WANTS_RESPONSE:
        return check_response(session);
    default:
        return LOGIN_OK;
    }
}

static bool has_room(const struct session *session)
{
    const struct session *other;
    unsigned count = 0;

    TAILQ_FOREACH(other, &session->target->sessions, link)
        count +=
            other->state == SESSION_NORMAL && !session_replaces(session, other);
    return count < TARGET_MAX_SESSIONS;
}

/* Moves to the stage that the initiator asks for, unless CHAP is under way. */
static enum login_status transit(struct session *session, const uint8_t *header)
{
    struct login *login = session->login;
    enum login_stage next = login->stage;

    if (header[PDU_FLAGS] & PDU_TRANSIT &&
        (login->auth == AUTH_UNDECIDED || login->auth == AUTH_DONE)) {
        next = login_next_stage(header);
        if (next <= login->stage ||
            (next != STAGE_OPERATIONAL && next != STAGE_FULL_FEATURE))
            return refuse(session, LOGIN_INITIATOR_ERROR, "no such stage");
    }
    if (next != STAGE_SECURITY && needs_chap(session) &&
        !accounts_find(&session->target->accounts, session->account))
        return refuse(session, LOGIN_AUTH_FAILED, "CHAP is required");
    if (next == STAGE_FULL_FEATURE && !login->is_discovery &&
        !has_room(session))
        return refuse(session, LOGIN_OUT_OF_RESOURCES, "too many sessions");
    login->stage = next;
    return LOGIN_OK;
}

static enum login_status negotiate(struct session *session,
                                   const uint8_t *header)
{
    struct login *login = session->login;
    enum login_status status;

    if (!text_is_valid(&login->in))
        return refuse(session, LOGIN_INITIATOR_ERROR, "malformed login keys");
    if (!login->introduced && (status = read_introduction(session)))
        return status;
    if (login->stage == STAGE_SECURITY && (status = authenticate(session)))
        return status;

    params_answer(&session->params, &login->in, &login->out);
    if (login->stage == STAGE_OPERATIONAL && !login->declared) {
        params_declare(&login->out);
        login->declared = true;
    }
    if (login->out.length > TEXT_PDU_SIZE)
        return refuse(session, LOGIN_INITIATOR_ERROR, "too many unknown keys");
    text_clear(&login->in);
    return transit(session, header);
}

static enum login_status process(struct session *session, const uint8_t *header,
                                 const uint8_t *data)
{
    struct login *login = session->login;

    if (pdu_opcode(header) != PDU_LOGIN_REQUEST)
        return refuse(session, LOGIN_INVALID_REQUEST,
                      "another request came during the login");
    if (header[PDU_VERSION_MIN] != 0)
        return refuse(session, LOGIN_BAD_VERSION, "unknown iSCSI version");
    if (get16(header + PDU_TSIH) != 0)
        return refuse(session, LOGIN_NO_SUCH_SESSION,
                      "a session has one connection only");
    if (login_current_stage(header) != login->stage ||
        login->stage > STAGE_OPERATIONAL ||
        (header[PDU_FLAGS] & PDU_TRANSIT && header[PDU_FLAGS] & PDU_CONTINUE) ||
        ++login->requests > LOGIN_MAX_REQUESTS)
        return refuse(session, LOGIN_INITIATOR_ERROR,
                      "the login is out of sequence");
    text_append(&login->in, data, pdu_data_length(header));
    return header[PDU_FLAGS] & PDU_CONTINUE ? LOGIN_OK
                                            : negotiate(session, header);
}

static void begin(struct session *session, const uint8_t *header)
{
    session->login = NEW(struct login);
    session->login->stage = login_current_stage(header);
    memcpy(session->isid, header + PDU_ISID, sizeof session->isid);
    session->connection_id = get16(header + PDU_CONNECTION_ID);
    params_init(&session->params);
    session->stat_sn = get32(header + PDU_EXP_STAT_SN);
}

static void conclude(struct session *session, uint8_t *reply)
{
    struct target *target = session->target;

    target->last_tsih = target->last_tsih % UINT16_MAX + 1;
    put16(reply + PDU_TSIH, target->last_tsih);
    session->state =
        session->login->is_discovery ? SESSION_DISCOVERY : SESSION_NORMAL;
    session->wire.header_digest = session->params.value[PARAM_HEADER_DIGEST];
    session->wire.data_digest = session->params.value[PARAM_DATA_DIGEST];
    free(session->login);
    session->login = NULL;
}

void login_receive(struct session *session, const uint8_t *header,
                   const uint8_t *data)
{
    static struct throttle throttle;

    if (!session->login)
        begin(session, header);
    session->exp_cmd_sn = get32(header + PDU_CMD_SN);
    session->max_cmd_sn = session->exp_cmd_sn + SESSION_WINDOW - 1;

    struct login *login = session->login;
    text_clear(&login->out);
    enum login_status status = process(session, header, data);
    uint8_t *reply =
        session_reply(session, PDU_LOGIN_RESPONSE, get32(header + PDU_TASK_TAG),
                      login->out.bytes, status ? 0 : login->out.length);

    reply[PDU_FLAGS] =
        status ? 0 : login_flags(login_current_stage(header), login->stage);
    memcpy(reply + PDU_ISID, session->isid, sizeof session->isid);
    put16(reply + PDU_LOGIN_STATUS, status);
    if (status) {
        throttled_event(
            &throttle, STORM_WARNING, "login-refused",
            STORM_FIELDS(STORM_TEXT("initiator", session->initiator),
                         STORM_TEXT("address", session->peer.text),
                         STORM_TEXT("reason", login->refusal),
                         STORM_TEXT("target", session->target->name)));
        wire_finish(&session->wire);
    } else if (login->stage == STAGE_FULL_FEATURE) {
        conclude(session, reply);
    }
}
