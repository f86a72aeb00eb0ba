#include "target/manage.h"

#include "target/command.h"

enum task_result {
    TASK_COMPLETE = 0,
    TASK_NOT_FOUND = 1,
    TASK_NO_SUCH_LUN = 2,
    TASK_CANNOT_REASSIGN = 4,
    TASK_NOT_SUPPORTED = 5,
    TASK_REJECTED = 255,
};

/* An immediate request can overtake the commands that it is to abort. Those
 * count as received, and are ignored if they still come. */
static bool is_overtaken(const struct session *session, const uint8_t *header,
                         uint32_t number)
{
    return session_window_has(session, number) &&
           sn_before(number, get32(header + PDU_CMD_SN));
}

static enum task_result abort_task(struct session *session,
                                   const uint8_t *header)
{
    uint32_t tag = get32(header + PDU_REFERENCED_TAG);
    uint32_t number = get32(header + PDU_REFERENCED_SN);

    for (unsigned i = 0; i < session->abort_count; i++)
        if (session->aborts[i] == tag)
            return TASK_REJECTED;
    if (command_abort(session, tag))
        return TASK_COMPLETE;
    if (is_overtaken(session, header, number)) {
        session_take_number(session, number, false);
        return TASK_COMPLETE;
    }
    /* The task may be among the orphans, from an earlier abort. */
    return session->abort_count > 0 ? TASK_COMPLETE : TASK_NOT_FOUND;
}

static void abort_own_tasks(struct session *session, const uint8_t *header)
{
    commands_abort(session);
    for (unsigned i = 0; i < SESSION_WINDOW &&
                         is_overtaken(session, header, session->exp_cmd_sn);
         i++)
        session_take_number(session, session->exp_cmd_sn, false);
}

static void abort_all_tasks(struct session *session, const uint8_t *header)
{
    struct session *other;

    abort_own_tasks(session, header);
    TAILQ_FOREACH(other, &session->target->sessions, link)
        commands_abort_for_other(other);
}

static enum task_result perform(struct session *session, const uint8_t *header)
{
    enum task_function function = header[PDU_FLAGS] & 0x7f;
    struct lun *lun = &session->target->lun;

    if (session->abort_count == SESSION_MAX_ABORTS)
        return TASK_REJECTED;
    if (function <= LUN_RESET && !session_has_lun(session, header))
        return TASK_NO_SUCH_LUN;
    switch (function) {
    case ABORT_TASK:
        return abort_task(session, header);
    case ABORT_TASK_SET:
        abort_own_tasks(session, header);
        return TASK_COMPLETE;
    case CLEAR_TASK_SET:
        abort_all_tasks(session, header);
        return TASK_COMPLETE;
    case LUN_RESET:
    case TARGET_WARM_RESET:
    case TARGET_COLD_RESET:
        abort_all_tasks(session, header);
        lun_reset(lun, function == LUN_RESET ? SENSE_WAS_RESET
                                             : SENSE_TARGET_WAS_RESET);
        session->owes_cold_reset |= function == TARGET_COLD_RESET;
        return TASK_COMPLETE;
    case TASK_REASSIGN:
        return TASK_CANNOT_REASSIGN;
    default:
        return TASK_NOT_SUPPORTED;
    }
}

static void answer(struct session *session, uint32_t tag,
                   enum task_result result)
{
    session_reply(session, PDU_TASK_RESPONSE, tag, NULL, 0)[PDU_RESULT] =
        result;
}

static void end_all_sessions(struct target *target)
{
    struct session *session;

    TAILQ_FOREACH(session, &target->sessions, link)
        session_finish(session, "the target was reset");
}

void manage_resume(struct session *session)
{
    if (session->target->orphans)
        return;
    for (unsigned i = 0; i < session->abort_count; i++)
        answer(session, session->aborts[i], TASK_COMPLETE);
    session->abort_count = 0;
    if (session->owes_cold_reset)
        end_all_sessions(session->target);
    session->owes_cold_reset = false;
    commands_admit(session);
}

/* An abort is confirmed only when the write can no longer land. */
void manage_receive(struct session *session, const uint8_t *header)
{
    uint32_t tag = get32(header + PDU_TASK_TAG);
    enum task_result result = perform(session, header);

    if (result == TASK_COMPLETE)
        session->aborts[session->abort_count++] = tag;
    else
        answer(session, tag, result);
    manage_resume(session);
}
