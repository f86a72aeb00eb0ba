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

bool session_has_lun(const struct session *session, const uint8_t *header)
{
    return pdu_lun(header) == session->target->lun.number &&
           get64(header + PDU_LUN) << 16 == 0;
}

bool session_window_has(const struct session *session, uint32_t number)
{
    uint32_t ahead = number - session->exp_cmd_sn;

    return ahead < session->max_cmd_sn + 1 - session->exp_cmd_sn &&
           !(session->taken_ahead >> ahead & 1);
}

void session_take_number(struct session *session, uint32_t number,
                         bool keeps_slot)
{
    /* A slot is freed only as the window's start passes it, so the window
     * never outgrows taken_ahead. */
    session->taken_ahead |= UINT64_C(1) << (number - session->exp_cmd_sn);
    for (; session->taken_ahead & 1; session->taken_ahead >>= 1) {
        session->exp_cmd_sn++;
        session->max_cmd_sn++;
    }
    session->max_cmd_sn -= keeps_slot;
}

void session_finish(struct session *session, const char *why)
{
    if (session->farewell)
        return;
    session->farewell = why;
    if (!session->deadline.running)
        timer_start(&session->deadline, FAREWELL_MS);
    wire_finish(&session->wire);
}
