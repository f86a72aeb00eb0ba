#include "initiator/login.h"

#include <errno.h>
#include <string.h>

#define MAX_REPLIES 32

struct dialogue *dialogue_begin(const struct url *url,
                                const struct credentials *credentials,
                                enum digests digests)
{
    struct dialogue *dialogue = NEW(struct dialogue);
    struct text *out = &dialogue->out;

    dialogue->url = url;
    dialogue->credentials = credentials;
    dialogue->digests = digests;
    params_init(&dialogue->params);
    text_add(out, "InitiatorName", credentials->initiator_name);
    text_add(out, "TargetName", url->target);
    text_add(out, "SessionType", "Normal");
    text_add(out, "AuthMethod",
             credentials->target_user ? "CHAP"
             : *url->user             ? "CHAP,None"
                                      : "None");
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
    if (status == LOGIN_AUTH_FAILED && dialogue->credentials->target_user)
        return storm_fail(error, EACCES,
                          "authentication failed: wrong CHAP user or secret, "
                          "or the target is not set up for mutual CHAP");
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

static int read_redirect(struct dialogue *dialogue, unsigned status,
                         struct storm_error *error)
{
    const char *address = text_get(&dialogue->in, "TargetAddress");

    if (!address)
        return storm_fail(error, EPROTO, "the target redirects to no address");
    if (portal_parse(&dialogue->redirect, address, error) < 0)
        return storm_fail(error, EPROTO, "the target redirects, but %s",
                          error->message);
    dialogue->is_redirected = true;
    dialogue->is_permanent = status == LOGIN_MOVED_PERMANENTLY;
    return 0;
}

static int answer_challenge(struct dialogue *dialogue,
                            struct storm_error *error)
{
    const struct credentials *credentials = dialogue->credentials;

    if (!chap_respond(&dialogue->in, dialogue->url->user, credentials->secret,
                      &dialogue->out))
        return storm_fail(error, EPROTO, "the CHAP challenge is malformed");
    if (credentials->target_user)
        chap_issue_back(&dialogue->challenge, &dialogue->in, &dialogue->out);
    return 0;
}

/* It must come in the reply to our challenge, so a target cannot send that
 * back and have the relay work out a response for it. */
static int check_proof(struct dialogue *dialogue, struct storm_error *error)
{
    const struct credentials *credentials = dialogue->credentials;
    const char *user = text_get(&dialogue->in, "CHAP_N");
    const char *response = text_get(&dialogue->in, "CHAP_R");

    if (!user || !response || strcmp(user, credentials->target_user) ||
        !chap_verify(&dialogue->challenge, credentials->target_secret,
                     response))
        return storm_fail(error, EACCES,
                          "mutual CHAP failed: the target has the wrong name "
                          "or secret");
    dialogue->target_is_proved = true;
    return 0;
}

static int authenticate(struct dialogue *dialogue, struct storm_error *error)
{
    const char *method = text_get(&dialogue->in, "AuthMethod");
    bool challenged = text_get(&dialogue->in, "CHAP_C");

    if (dialogue->challenge.algorithm)
        return dialogue->target_is_proved ? 0 : check_proof(dialogue, error);
    if (!challenged && (!method || !strcmp(method, "None")))
        return 0;
    if (!*dialogue->url->user || (!challenged && strcmp(method, "CHAP")))
        return explain_refusal(dialogue, LOGIN_AUTH_FAILED, error);
    if (challenged)
        return answer_challenge(dialogue, error);
    text_add(&dialogue->out, "CHAP_A", CHAP_OFFER);
    dialogue->flags = login_flags(STAGE_SECURITY, STAGE_SECURITY);
    return 0;
}

static int enter_stage(struct dialogue *dialogue, enum login_stage stage,
                       struct storm_error *error)
{
    if (dialogue->credentials->target_user && !dialogue->target_is_proved)
        return storm_fail(
            error, EACCES,
            "mutual CHAP failed: the target did not prove itself");
    dialogue->stage = stage;
    if (stage == STAGE_FULL_FEATURE)
        return params_check(&dialogue->params, dialogue->digests, error);
    dialogue->flags = login_flags(stage, STAGE_FULL_FEATURE);
    params_offer(dialogue->digests, &dialogue->out);
    return 0;
}

int dialogue_continue(struct dialogue *dialogue, const uint8_t *header,
                      const uint8_t *data, struct storm_error *error)
{
    enum login_stage was = dialogue->stage;
    enum login_stage goal =
        was == STAGE_SECURITY ? STAGE_OPERATIONAL : STAGE_FULL_FEATURE;
    bool moves = header[PDU_FLAGS] & PDU_TRANSIT;
    unsigned status = get16(header + PDU_LOGIN_STATUS);

    if (pdu_opcode(header) != PDU_LOGIN_RESPONSE)
        return storm_fail(error, EPROTO, "a login reply was due");
    text_append(&dialogue->in, data, pdu_data_length(header));
    if (status >> 8 == LOGIN_MOVED_TEMPORARILY >> 8)
        return read_redirect(dialogue, status, error);
    if (status != LOGIN_OK)
        return explain_refusal(dialogue, status, error);
    if (++dialogue->replies > MAX_REPLIES ||
        (moves && login_next_stage(header) != goal))
        return storm_fail(error, EPROTO, "the login is out of sequence");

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
    return moves ? enter_stage(dialogue, goal, error) : 0;
}
