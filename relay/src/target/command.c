#include "target/command.h"

#include <stdlib.h>
#include <string.h>

#include "core/gate.h"
#include "scsi/taskset.h"
#include "target/collect.h"
#include "target/reply.h"

#define MAX_IMMEDIATE_COMMANDS 8
/* What any command costs until its reply is sent, and room for some beyond the
 * budget. */
#define MIN_COST 512
#define QUERY_ALLOWANCE (SESSION_WINDOW * MIN_COST)

static struct command *find(struct session *session, uint32_t tag)
{
    struct command *command;

    TAILQ_FOREACH(command, &session->commands, link)
        if (command->tag == tag)
            break;
    return command;
}

/* Whether the session's later commands wait for this one to end. */
static bool is_barrier(const struct command *command)
{
    return command->scsi.attribute == TASK_ORDERED ||
           command->scsi.attribute == TASK_HEAD_OF_QUEUE;
}

/* Takes a command off the session's list, which frees its slot. */
static void retire(struct command *command)
{
    struct session *session = command->session;

    if (session->first_waiting == command)
        session->first_waiting = TAILQ_NEXT(command, link);
    TAILQ_REMOVE(&session->commands, command, link);
    session->command_count--;
    session->barrier_count -= is_barrier(command);
    session->max_cmd_sn += command->holds_window;
}

static void destroy(struct command *command)
{
    free(command->scsi.data);
    free(command);
}

/* ---- Ending ---- */

static void reply_sent(void *context)
{
    struct command *command = context;
    struct session *session = command->session;

    session->budget_used -= command->cost;
    destroy(command);
    commands_admit(session);
}

static void finished(struct scsi_command *scsi)
{
    struct command *command = CONTAINER(scsi, struct command, scsi);
    struct session *session = command->session;

    if (command->is_orphan && --command->target->orphans == 0)
        task_defer(&command->target->orphans_done);
    if (!session) {
        destroy(command);
        return;
    }
    if (command->fault)
        scsi->outcome = command->fault;
    retire(command);
    reply_send(command);
    wire_then(&session->wire, reply_sent, command);
    if (command->target->stopped)
        commands_drain(session);
}

void commands_drain(struct session *session)
{
    struct command *command;

    TAILQ_FOREACH(command, &session->commands, link)
        if (command->state == RUNNING)
            return;
    session_finish(session, "the relay is stopping");
}

/* ---- Admitting ---- */

/* For a command that is admitted, or has a fault, and awaits no data. */
static void proceed(struct command *command)
{
    if (command->fault) {
        finished(&command->scsi);
    } else if (!collect_more(command) && !command->target->stopped) {
        command->state = RUNNING;
        taskset_submit(&command->scsi);
    }
}

static void admit(struct command *command, uint32_t cost)
{
    command->state = COLLECTING;
    command->cost = cost;
    command->session->budget_used += cost;
    proceed(command);
}

/* The task set orders what has all its data. Arrival is ordered here. */
static bool is_held_back(const struct command *command)
{
    const struct command *older = TAILQ_FIRST(&command->session->commands);

    if (command->scsi.attribute != TASK_HEAD_OF_QUEUE)
        for (; older != command; older = TAILQ_NEXT(older, link))
            if (is_barrier(command) || is_barrier(older))
                return true;
    return false;
}

static uint32_t cost_of(const struct command *command)
{
    return MAX(taskset_footprint(&command->scsi, collect_length(command)),
               MIN_COST);
}

/* Writes that a service holds may use up the budget for hours. Meanwhile the
 * commands that bring no data have room of their own, and may overtake. */
static bool admit_reader(struct session *session)
{
    struct command *command = session->first_waiting;

    if (!gate_is_closed() || session->barrier_count)
        return false;
    while (command && (command->flags & PDU_WRITES ||
                       taskset_changes_data(&command->scsi)))
        command = TAILQ_NEXT(command, link);
    if (!command || session->budget_used + cost_of(command) >
                        SESSION_BUDGET + LUN_MAX_TRANSFER)
        return false;
    if (session->first_waiting == command)
        session->first_waiting = TAILQ_NEXT(command, link);
    TAILQ_REMOVE(&session->commands, command, link);
    TAILQ_INSERT_HEAD(&session->commands, command, link);
    admit(command, cost_of(command));
    return true;
}

void commands_admit(struct session *session)
{
    const struct target *target = session->target;
    struct command *command;

    while ((command = session->first_waiting) && !command->in_burst &&
           !target->orphans && !target->stopped && !session->farewell &&
           !(session->barrier_count && is_held_back(command))) {
        uint32_t cost = cost_of(command);

        if (session->budget_used + cost <= SESSION_BUDGET) {
            session->first_waiting = TAILQ_NEXT(command, link);
            admit(command, cost);
        } else if (!admit_reader(session)) {
            return;
        }
    }
}

/* A query does not wait for storage. Linux takes a disk offline if TEST UNIT
 * READY goes unanswered while it recovers from a slow write. */
static bool may_skip_queue(const struct command *command)
{
    const struct session *session = command->session;

    return taskset_is_query(&command->scsi) && !(command->flags & PDU_WRITES) &&
           (!session->barrier_count || is_barrier(command)) &&
           session->budget_used < SESSION_BUDGET + QUERY_ALLOWANCE;
}

static void enqueue(struct command *command)
{
    struct session *session = command->session;

    session->command_count++;
    session->barrier_count += is_barrier(command);
    if (may_skip_queue(command)) {
        TAILQ_INSERT_HEAD(&session->commands, command, link);
        admit(command, MIN_COST);
        return;
    }
    if (session->first_waiting &&
        command->scsi.attribute == TASK_HEAD_OF_QUEUE) {
        TAILQ_INSERT_BEFORE(session->first_waiting, command, link);
        session->first_waiting = command;
    } else {
        TAILQ_INSERT_TAIL(&session->commands, command, link);
        if (!session->first_waiting)
            session->first_waiting = command;
    }
    commands_admit(session);
}

int command_receive(struct session *session, const uint8_t *header,
                    struct storm_error *error)
{
    bool is_immediate = header[0] & PDU_IMMEDIATE;
    struct lun *lun = &session->target->lun;

    if (collect_check(session, header, error) < 0)
        return -error->code;
    if (is_immediate &&
        session->command_count >= SESSION_WINDOW + MAX_IMMEDIATE_COMMANDS) {
        session_reject(session, header, REJECT_TOO_MANY_IMMEDIATE);
        return 0;
    }

    struct command *command = storm_allocate(sizeof *command);
    *command = (struct command){
        .scsi = {.lun = lun,
                 .nexus = &session->nexus,
                 .attribute = header[PDU_FLAGS] & PDU_TASK_ATTRIBUTE,
                 .wrong_lun = !session_has_lun(session, header),
                 .received = pdu_data_length(header),
                 .data = wire_take_data(&session->wire),
                 .done = finished},
        .target = session->target,
        .session = session,
        .tag = get32(header + PDU_TASK_TAG),
        .flags = header[PDU_FLAGS],
        .holds_window = !is_immediate,
        .lun_address = get16(header + PDU_LUN),
        .expected = get32(header + PDU_EXPECTED_LENGTH),
    };
    memcpy(command->scsi.cdb, header + PDU_CDB, CDB_SIZE);
    taskset_prepare(&command->scsi);
    collect_begin(command);
    enqueue(command);
    return 0;
}

/* ---- Data. That of an unknown task was on its way at an abort. ---- */

int command_place_data(struct session *session, const uint8_t *header,
                       uint8_t **data, struct storm_error *error)
{
    struct command *command = find(session, get32(header + PDU_TASK_TAG));

    return command ? collect_place(command, header, data, error) : 0;
}

int command_receive_data(struct session *session, const uint8_t *header,
                         bool is_damaged, struct storm_error *error)
{
    struct command *command = find(session, get32(header + PDU_TASK_TAG));

    if (!command)
        return 0;
    if (is_damaged && !command->fault)
        command->fault = SENSE_DIGEST_ERROR;
    if (collect_receive(command, header, error) < 0)
        return -error->code;
    if (command->in_burst)
        return 0;
    if (command->state == WAITING && !command->fault)
        commands_admit(session);
    else
        proceed(command);
    return 0;
}

/* ---- Aborting ---- */

/* Returns whether the command is still in the stack. */
static bool withdraw(struct command *command)
{
    if (command->state == RUNNING && !command->is_orphan &&
        !taskset_withdraw(&command->scsi)) {
        command->is_orphan = true;
        command->target->orphans++;
    }
    return command->is_orphan;
}

static void abandon(struct command *command)
{
    retire(command);
    command->session->budget_used -= command->cost;
    command->session = NULL;
    if (!withdraw(command))
        destroy(command);
}

bool command_abort(struct session *session, uint32_t tag)
{
    struct command *command = find(session, tag);

    if (!command)
        return false;
    abandon(command);
    return true;
}

void commands_abort(struct session *session)
{
    while (!TAILQ_EMPTY(&session->commands))
        abandon(TAILQ_FIRST(&session->commands));
}

void commands_abort_for_other(struct session *session)
{
    struct command *command, *next;

    for (command = TAILQ_FIRST(&session->commands); command; command = next) {
        next = TAILQ_NEXT(command, link);
        command->fault = OUTCOME_ABORTED;
        if (!withdraw(command) && !command->in_burst)
            finished(&command->scsi);
    }
}
