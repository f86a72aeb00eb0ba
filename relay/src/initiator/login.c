#include "initiator/login.h"

#include <errno.h>
#include <string.h>

#define MAX_REPLIES 32

struct dialogue *dialogue_begin(const struct url *url,
                                const struct credentials *credentials)
{
    struct dialogue *dialogue = NEW(struct dialogue);
    struct text *out = &dialogue->out;

    dialogue->url = url;
    dialogue->credentials = credentials;
    params_init(&dialogue->params);
    text_add(out, "InitiatorName", credentials->initiator_name);
    text_add(out, "TargetName", url->target);
    text_add(out, "SessionType", "Normal");
    text_add(out, "AuthMethod", *url->user ? "CHAP,None" : "None");
    dialogue->flags = login_flags(STAGE_SECURITY, STAGE_OPERATIONAL);
    return dialogue;
}

static int explain_refusal(const struct dialogue *dialogue, unsigned status,
                           struct storm_error *error)
{
    const struct url *url = dialogue->url;

    if (status >= LOGIN_TARGET_ERROR)
        return storm_fail(error, EAGAIN,
                          "the target cannot take a login now (status %04x)",
                          status);
    if (status < LOGIN_INITIATOR_ERROR)
        return storm_fail(error, EPROTO,
                          "the target redirects logins, which is not "
                          "supported; give the portal that it points to");
    if (status == LOGIN_AUTH_FAILED)
        return storm_fail(error, EACCES, "authentication failed: %s",
                          *url->user ? "wrong CHAP user or secret"
                                     : "the target needs a CHAP user");
    if (status == LOGIN_NOT_FOUND || status == LOGIN_FORBIDDEN)
        return storm_fail(error, ENOENT,
                          "the target %s does not exist, or does not admit %s",
                          url->target, dialogue->credentials->initiator_name);
    return storm_fail(error, EPROTO, "the login was refused (status %04x)",
                      status);
}

static int authenticate(struct dialogue *dialogue, struct storm_error *error)
{
    const char *method = text_get(&dialogue->in, "AuthMethod");
    bool challenged = text_get(&dialogue->in, "CHAP_C");

    if (!challenged && (!method || !strcmp(method, "None")))
        return 0;
    if (!*dialogue->url->user || (!challenged && strcmp(method, "CHAP")))
        return explain_refusal(dialogue, LOGIN_AUTH_FAILED, error);
    if (!challenged) {
        text_add(&dialogue->out, "CHAP_A", CHAP_OFFER);
        dialogue->flags = login_flags(STAGE_SECURITY, STAGE_SECURITY);
    } else if (!chap_respond(&dialogue->in, dialogue->url->user,
                             dialogue->credentials->secret, &dialogue->out)) {
        return storm_fail(error, EPROTO, "the CHAP challenge is malformed");
    }
    return 0;
}

int dialogue_continue(struct dialogue *dialogue, const uint8_t *header,
                      const uint8_t *data, struct storm_error *error)
{
    enum login_stage was = dialogue->stage;
    enum login_stage goal =
        was == STAGE_SECURITY ? STAGE_OPERATIONAL : STAGE_FULL_FEATURE;
    bool moves = header[PDU_FLAGS] & PDU_TRANSIT;

    if (pdu_opcode(header) != PDU_LOGIN_RESPONSE)
        return storm_fail(error, EPROTO, "a login reply was due");
    if (get16(header + PDU_LOGIN_STATUS) != LOGIN_OK)
        return explain_refusal(dialogue, get16(header + PDU_LOGIN_STATUS),
                               error);
    if (++dialogue->replies > MAX_REPLIES ||
        (moves && login_next_stage(header) != goal))
        return storm_fail(error, EPROTO, "the login is out of sequence");

    text_append(&dialogue->in, data, pdu_data_length(header));
    text_clear(&dialogue->out);
    if (header[PDU_FLAGS] & PDU_CONTINUE) {
        dialogue->flags = login_flags(was, was);
        return 0;
    }
    if (!text_is_valid(&dialogue->in))
        return storm_fail(error, EPROTO, "the target's keys are malformed");

    dialogue->flags = login_flags(was, goal);
    if (params_accept(&dialogue->params, &dialogue->in, &dialogue->out, error) <
            0 ||
        (was == STAGE_SECURITY && authenticate(dialogue, error) < 0))
        return -error->code;
    text_clear(&dialogue->in);
    if (moves)
        dialogue->stage = goal;
    if (moves && goal == STAGE_OPERATIONAL) {
        dialogue->flags = login_flags(goal, STAGE_FULL_FEATURE);
        params_offer(DIGESTS_NONE, &dialogue->out);
    }
    return 0;
}
