#include "target/session.h"

#include <string.h>

void session_stamp(struct session *session, uint8_t *header, uint32_t tag,
                   bool is_status)
{
    put32(header + PDU_TASK_TAG, tag);
    put32(header + PDU_STAT_SN, session->stat_sn);
    put32(header + PDU_EXP_CMD_SN, session->exp_cmd_sn);
    put32(header + PDU_MAX_CMD_SN, session->max_cmd_sn);
    session->stat_sn += is_status;
}

uint8_t *session_reply(struct session *session, enum pdu_opcode opcode,
                       uint32_t tag, const void *data, uint32_t length)
{
    uint8_t *header =
        wire_send(&session->wire, opcode, PDU_FINAL, data, length);

    session_stamp(session, header, tag, true);
    return header;
}

void session_reject(struct session *session, const uint8_t *header,
                    enum reject_reason reason)
{
    session_reply(session, PDU_REJECT, PDU_NO_TAG, header,
                  PDU_HEADER_SIZE)[PDU_RESULT] = reason;
}

bool session_replaces(const struct session *session,
                      const struct session *other)
{
    return other != session && other->state == SESSION_NORMAL &&
           !strcmp(other->account, session->account) &&
           !strcasecmp(other->initiator, session->initiator) &&
           !memcmp(other->isid, session->isid, sizeof other->isid);
}
