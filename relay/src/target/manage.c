#include "target/manage.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "target/command.h"

enum task_function {
    ABORT_TASK = 1,
    ABORT_TASK_SET = 2,
    LUN_RESET = 5,
    TARGET_WARM_RESET = 6,
};

enum task_result {
    TASK_COMPLETE = 0,
    TASK_NOT_FOUND = 1,
    TASK_NO_SUCH_LUN = 2,
    TASK_NOT_SUPPORTED = 5,
    TASK_REJECTED = 255,
};

static void answer_ping(struct session *session, const uint8_t *header,
                        const uint8_t *data)
{
    uint32_t tag = get32(header + PDU_TASK_TAG);
    uint32_t length = MIN(pdu_data_length(header),
                          session->params.value[PARAM_PEER_SEGMENT_LENGTH]);

    if (tag != PDU_NO_TAG)
        put32(session_reply(session, PDU_NOP_IN, tag, data, length) +
                  PDU_TRANSFER_TAG,
              PDU_NO_TAG);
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

static void answer_text(struct session *session, const uint8_t *header,
                        const uint8_t *data)
{
    struct text *in = NEW(struct text), *out = NEW(struct text);
    struct text_pair pair;

    text_append(in, data, pdu_data_length(header));
    for (size_t cursor = 0; text_next(in, &cursor, &pair);) {
        if (!strcmp(pair.key, "SendTargets"))
            list_target(session, pair.value, out);
        else
            text_add(out, pair.key, "NotUnderstood");
    }
    if (header[PDU_FLAGS] != PDU_FINAL || !text_is_valid(in) ||
        out->overflowed ||
        out->length > session->params.value[PARAM_PEER_SEGMENT_LENGTH])
        session_reject(session, header, REJECT_NOT_SUPPORTED);
    else
        put32(session_reply(session, PDU_TEXT_RESPONSE,
                            get32(header + PDU_TASK_TAG), out->bytes,
                            out->length) +
                  PDU_TRANSFER_TAG,
              PDU_NO_TAG);
    free(in);
    free(out);
}

static void log_out(struct session *session, const uint8_t *header)
{
    commands_abort(session);
    session->abort_count = 0;
    session_reply(session, PDU_LOGOUT_RESPONSE, get32(header + PDU_TASK_TAG),
                  NULL, 0);
    wire_finish(&session->wire);
}

static enum task_result abort_tasks(struct session *session,
                                    const uint8_t *header)
{
    enum task_function function = header[PDU_FLAGS] & 0x7f;

    if (session->abort_count == SESSION_MAX_ABORTS)
        return TASK_REJECTED;
    if (function != TARGET_WARM_RESET &&
        pdu_lun(header) != session->target->lun.number)
        return TASK_NO_SUCH_LUN;
    switch (function) {
    case ABORT_TASK:
        /* The task may be among the orphans, from an earlier abort. */
        return command_abort(session, get32(header + PDU_REFERENCED_TAG)) ||
                       session->abort_count > 0
                   ? TASK_COMPLETE
                   : TASK_NOT_FOUND;
    case LUN_RESET:
    case TARGET_WARM_RESET:
        session->attention = SENSE_WAS_RESET;
        /* fall through */
    case ABORT_TASK_SET:
        commands_abort(session);
        return TASK_COMPLETE;
    default:
        return TASK_NOT_SUPPORTED;
    }
}

static void answer_task_request(struct session *session, uint32_t tag,
                                enum task_result result)
{
    session_reply(session, PDU_TASK_RESPONSE, tag, NULL, 0)[PDU_RESULT] =
        result;
}

void manage_resume(struct session *session)
{
    if (session->target->orphans)
        return;
    for (unsigned i = 0; i < session->abort_count; i++)
        answer_task_request(session, session->aborts[i], TASK_COMPLETE);
    session->abort_count = 0;
    commands_admit(session);
}

/* An abort is confirmed only when the write can no longer land. */
static void manage_tasks(struct session *session, const uint8_t *header)
{
    uint32_t tag = get32(header + PDU_TASK_TAG);
    enum task_result result = abort_tasks(session, header);

    if (result == TASK_COMPLETE)
        session->aborts[session->abort_count++] = tag;
    else
        answer_task_request(session, tag, result);
    manage_resume(session);
}

int manage_receive(struct session *session, const uint8_t *header,
                   const uint8_t *data, struct storm_error *error)
{
    switch (pdu_opcode(header)) {
    case PDU_NOP_OUT:
        answer_ping(session, header, data);
        return 0;
    case PDU_TEXT_REQUEST:
        answer_text(session, header, data);
        return 0;
    case PDU_LOGOUT_REQUEST:
        log_out(session, header);
        return 0;
    case PDU_TASK_REQUEST:
        if (session->state == SESSION_NORMAL) {
            manage_tasks(session, header);
            return 0;
        }
        /* fall through */
    default:
        return storm_fail(error, EPROTO, "unexpected PDU %#04x",
                          pdu_opcode(header));
    }
}
