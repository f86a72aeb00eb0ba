#include "target/converse.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "target/command.h"

/* Any tag will do for the one exchange of text that a session has open. */
#define TEXT_TAG 1

enum logout_reason {
    CLOSE_SESSION,
    CLOSE_CONNECTION,
    RECOVER_CONNECTION,
};

enum logout_result {
    LOGOUT_DONE,
    LOGOUT_NO_SUCH_CONNECTION,
    LOGOUT_NO_RECOVERY,
};

void converse_ping(struct session *session, const uint8_t *header,
                   const uint8_t *data)
{
    uint32_t tag = get32(header + PDU_TASK_TAG);
    uint32_t length = MIN(pdu_data_length(header),
                          session->params.value[PARAM_PEER_SEGMENT_LENGTH]);

    if (tag == PDU_NO_TAG)
        return;
    put32(session_reply(session, PDU_NOP_IN, tag, data, length) +
              PDU_TRANSFER_TAG,
          PDU_NO_TAG);
    wire_hurry(&session->wire);
}

/* The portal is the one that the initiator reached, never the back end's. */
static void list_target(struct session *session, const char *which,
                        struct text *out)
{
    const char *name = session->target->name;
    char address[PORTAL_TEXT_SIZE + 8];
    struct portal portal;

    if (*which && strcmp(which, "All") && strcasecmp(which, name))
        return;
    portal_of_socket(&portal, session->wire.watch.fd, true);
    snprintf(address, sizeof address, "%s,%d", portal.text,
             TARGET_PORTAL_GROUP);
    text_add(out, "TargetName", name);
    text_add(out, "TargetAddress", address);
}

/* Returns false if the keys are malformed, or the answer is too long. */
static bool answer_keys(struct session *session, struct text *out)
{
    struct text_pair pair;
    uint32_t value;

    if (!text_is_valid(session->text))
        return false;
    for (size_t cursor = 0; text_next(session->text, &cursor, &pair);) {
        if (!strcmp(pair.key, "InitiatorAlias"))
            continue;
        if (!strcmp(pair.key, "SendTargets"))
            list_target(session, pair.value, out);
        else if (strcmp(pair.key, "MaxRecvDataSegmentLength"))
            text_add(out, pair.key, "NotUnderstood");
        else if (text_parse_number(pair.value, 512, 0xffffff, &value))
            session->text_segment = value;
        else
            text_add(out, pair.key, "Reject");
    }
    return !out->overflowed &&
           out->length <= MIN(session->text_segment,
                              session->params.value[PARAM_PEER_SEGMENT_LENGTH]);
}

/* What an exchange declares counts only if it ends well (RFC 7143, 6.2). */
void converse_text(struct session *session, const uint8_t *header,
                   const uint8_t *data)
{
    bool is_whole = !(header[PDU_FLAGS] & PDU_CONTINUE);
    bool is_final = is_whole && header[PDU_FLAGS] & PDU_FINAL;
    uint32_t *segment = &session->params.value[PARAM_PEER_SEGMENT_LENGTH];
    struct text *out = NEW(struct text);

    if (!session->text || get32(header + PDU_TRANSFER_TAG) != TEXT_TAG) {
        free(session->text);
        session->text = NEW(struct text);
        session->text_segment = *segment;
    }
    text_append(session->text, data, pdu_data_length(header));

    if (is_whole && !answer_keys(session, out)) {
        session_reject(session, header, REJECT_PROTOCOL_ERROR);
        session->text_segment = *segment;
    } else {
        uint8_t *reply = session_reply(session, PDU_TEXT_RESPONSE,
                                       get32(header + PDU_TASK_TAG), out->bytes,
                                       out->length);

        reply[PDU_FLAGS] = is_final ? PDU_FINAL : 0;
        put32(reply + PDU_TRANSFER_TAG, is_final ? PDU_NO_TAG : TEXT_TAG);
        if (is_final)
            *segment = session->text_segment;
        else
            put64(reply + PDU_LUN, get64(header + PDU_LUN));
    }
    if (is_whole)
        text_clear(session->text);
    free(out);
}

void converse_logout(struct session *session, const uint8_t *header)
{
    enum logout_reason reason = header[PDU_FLAGS] & 0x7f;
    enum logout_result result = LOGOUT_DONE;

    if (reason > RECOVER_CONNECTION) {
        session_reject(session, header, REJECT_INVALID_FIELD);
        return;
    }
    if (reason == RECOVER_CONNECTION)
        result = LOGOUT_NO_RECOVERY;
    else if (reason == CLOSE_CONNECTION &&
             get16(header + PDU_CONNECTION_ID) != session->connection_id)
        result = LOGOUT_NO_SUCH_CONNECTION;

    if (result == LOGOUT_DONE) {
        commands_abort(session);
        session->abort_count = 0;
        session->has_logged_out = true;
        session_finish(session, "logged out");
    }
    session_reply(session, PDU_LOGOUT_RESPONSE, get32(header + PDU_TASK_TAG),
                  NULL, 0)[PDU_RESULT] = result;
}
