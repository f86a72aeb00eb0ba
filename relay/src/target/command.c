#include "target/command.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define MAX_IMMEDIATE_COMMANDS 8
/* What any command costs until its reply is sent, and room for some beyond the
 * budget. */
#define MIN_COST 512
#define QUERY_ALLOWANCE (SESSION_WINDOW * MIN_COST)

struct command {
    struct scsi_command scsi;
    struct target *target;
    struct session *session; /* NULL for an orphan. */
    enum {
        WAITING,
        COLLECTING,
        RUNNING,
    } state;
    uint32_t tag;
    uint8_t flags;
    bool holds_window;
    uint16_t lun_address;
    uint32_t expected; /* The transfer length that the initiator states. */
    uint32_t cost;     /* Its share of the budget, once admitted. */

    uint32_t transfer_tag, burst_end, r2t_count;
    TAILQ_ENTRY(command) link;
};

static struct command *find(struct session *session, uint32_t tag)
{
    struct command *command;

    TAILQ_FOREACH(command, &session->commands, link)
        if (command->tag == tag)
            break;
    return command;
}

/* Takes a command off the session's list, which frees its slot. */
static void retire(struct command *command)
{
    struct session *session = command->session;

    if (session->first_waiting == command)
        session->first_waiting = TAILQ_NEXT(command, link);
    TAILQ_REMOVE(&session->commands, command, link);
    session->command_count--;
    session->max_cmd_sn += command->holds_window;
}

static void destroy(struct command *command)
{
    free(command->scsi.data);
    free(command);
}

/* ---- Replying ---- */

static void reply_sent(void *context)
{
    struct command *command = context;
    struct session *session = command->session;

    session->budget_used -= command->cost;
    destroy(command);
    commands_admit(session);
}

/* What the initiator was ready to move in the direction that the data took. */
static uint32_t room(const struct command *command)
{
    return command->scsi.returns_data && !(command->flags & PDU_READS)
               ? 0
               : command->expected;
}

static void put_residual(uint8_t *header, const struct command *command)
{
    uint32_t length = command->scsi.length, expected = room(command);

    if (command->scsi.sense && command->scsi.returns_data)
        length = 0;
    if (length != expected)
        header[PDU_FLAGS] |= length > expected ? PDU_OVERFLOW : PDU_UNDERFLOW;
    put32(header + PDU_RESIDUAL, MAX(length, expected) - MIN(length, expected));
}

/* The last PDU carries the status too. */
static uint8_t *send_data(struct command *command, uint32_t length)
{
    struct session *session = command->session;
    uint32_t segment = session->params.value[PARAM_PEER_SEGMENT_LENGTH];
    uint32_t burst = session->params.value[PARAM_MAX_BURST];
    uint8_t *header = NULL;

    for (uint32_t offset = 0, number = 0; offset < length; number++) {
        uint32_t rest_of_burst = MIN(length - offset, burst - offset % burst);
        uint32_t size = MIN(rest_of_burst, segment);
        bool is_last = offset + size == length;

        header = wire_lend(&session->wire, PDU_DATA_IN,
                           (size == rest_of_burst ? PDU_FINAL : 0) |
                               (is_last ? PDU_HAS_STATUS : 0),
                           command->scsi.data + offset, size);
        session_stamp(session, header, command->tag, is_last);
        put32(header + PDU_TRANSFER_TAG, PDU_NO_TAG);
        put32(header + PDU_DATA_SN, number);
        put32(header + PDU_OFFSET, offset);
        offset += size;
    }
    return header;
}

static uint8_t *send_status(struct command *command)
{
    uint32_t sense = command->scsi.sense;
    uint8_t data[2 + SENSE_SIZE] = {0, SENSE_SIZE};

    sense_encode(data + 2, sense);
    uint8_t *header =
        session_reply(command->session, PDU_RESPONSE, command->tag, data,
                      sense ? sizeof data : 0);
    header[PDU_STATUS] = sense ? SCSI_CHECK_CONDITION : SCSI_GOOD;
    put32(header + PDU_DATA_SN, command->r2t_count);
    return header;
}

static void finished(struct scsi_command *scsi)
{
    struct command *command = CONTAINER(scsi, struct command, scsi);

    if (!command->session) {
        if (--command->target->orphans == 0)
            task_defer(&command->target->orphans_done);
        destroy(command);
        return;
    }

    uint32_t length = scsi->returns_data && !scsi->sense
                          ? MIN(scsi->length, room(command))
                          : 0;
    retire(command);
    put_residual(length ? send_data(command, length) : send_status(command),
                 command);
    wire_then(&command->session->wire, reply_sent, command);
}

/* ---- Admitting and collecting data ---- */

/* An oversized write is not collected: the LUN refuses it as it stands. */
static uint32_t data_to_collect(const struct command *command)
{
    return command->flags & PDU_WRITES && command->expected <= LUN_MAX_TRANSFER
               ? command->expected
               : 0;
}

static void ask_for_data(struct command *command)
{
    struct session *session = command->session;
    uint32_t offset = command->scsi.received;
    uint32_t length =
        MIN(command->expected - offset, session->params.value[PARAM_MAX_BURST]);
    uint8_t *header = wire_send(&session->wire, PDU_R2T, PDU_FINAL, NULL, 0);

    command->state = COLLECTING;
    command->transfer_tag = ++session->last_transfer_tag & INT32_MAX;
    command->burst_end = offset + length;
    session_stamp(session, header, command->tag, false);
    put16(header + PDU_LUN, command->lun_address);
    put32(header + PDU_TRANSFER_TAG, command->transfer_tag);
    put32(header + PDU_DATA_SN, command->r2t_count++);
    put32(header + PDU_OFFSET, offset);
    put32(header + PDU_DESIRED_LENGTH, length);
}

static void proceed(struct command *command)
{
    if (command->scsi.received < data_to_collect(command)) {
        ask_for_data(command);
    } else {
        command->state = RUNNING;
        lun_execute(&command->scsi);
    }
}

static void admit(struct command *command, uint32_t cost)
{
    uint32_t collected = data_to_collect(command);

    command->cost = cost;
    command->session->budget_used += cost;
    if (command->scsi.received < collected)
        command->scsi.data = must(realloc(command->scsi.data, collected));
    proceed(command);
}

void commands_admit(struct session *session)
{
    struct command *command;

    while ((command = session->first_waiting) && !session->target->orphans) {
        uint32_t data = MAX(data_to_collect(command), command->scsi.received);
        uint32_t cost = MAX(MAX(data, MIN_COST), lun_footprint(&command->scsi));

        if (session->budget_used + cost > SESSION_BUDGET)
            return;
        session->first_waiting = TAILQ_NEXT(command, link);
        admit(command, cost);
    }
}

/* A query does not wait for storage. Linux takes a disk offline if TEST UNIT
 * READY goes unanswered while it recovers from a slow write. */
static void enqueue(struct command *command)
{
    struct session *session = command->session;

    session->command_count++;
    if (lun_answers_alone(&command->scsi) && !(command->flags & PDU_WRITES) &&
        session->budget_used < SESSION_BUDGET + QUERY_ALLOWANCE) {
        TAILQ_INSERT_HEAD(&session->commands, command, link);
        admit(command, MIN_COST);
        return;
    }
    TAILQ_INSERT_TAIL(&session->commands, command, link);
    if (!session->first_waiting)
        session->first_waiting = command;
    commands_admit(session);
}

static bool immediate_data_is_allowed(const struct session *session,
                                      const uint8_t *header)
{
    const uint32_t *params = session->params.value;
    uint32_t length = pdu_data_length(header);

    return header[PDU_FLAGS] & PDU_WRITES && params[PARAM_IMMEDIATE_DATA] &&
           length <= params[PARAM_FIRST_BURST] &&
           length <= get32(header + PDU_EXPECTED_LENGTH);
}

int command_receive(struct session *session, const uint8_t *header,
                    struct storm_error *error)
{
    bool is_immediate = header[0] & PDU_IMMEDIATE;
    struct lun *lun = &session->target->lun;

    if (pdu_data_length(header) && !immediate_data_is_allowed(session, header))
        return storm_fail(error, EPROTO, "a command has unexpected data");
    if (is_immediate &&
        session->command_count >= SESSION_WINDOW + MAX_IMMEDIATE_COMMANDS) {
        session_reject(session, header, REJECT_TOO_MANY_IMMEDIATE);
        return 0;
    }

    struct command *command = storm_allocate(sizeof *command);
    *command = (struct command){
        .scsi = {.lun = lun,
                 .wrong_lun = pdu_lun(header) != lun->number,
                 .attention = &session->attention,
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
    enqueue(command);
    return 0;
}

/* *command is NULL for data that was on its way when its command was aborted.
 */
static int match_data(struct session *session, const uint8_t *header,
                      struct command **found, struct storm_error *error)
{
    struct command *command = find(session, get32(header + PDU_TASK_TAG));

    *found = command;
    if (command &&
        (command->state != COLLECTING ||
         get32(header + PDU_TRANSFER_TAG) != command->transfer_tag ||
         get32(header + PDU_OFFSET) != command->scsi.received ||
         pdu_data_length(header) > command->burst_end - command->scsi.received))
        return storm_fail(error, EPROTO, "data came that was not asked for");
    return 0;
}

int command_place_data(struct session *session, const uint8_t *header,
                       uint8_t **data, struct storm_error *error)
{
    struct command *command;

    if (match_data(session, header, &command, error) < 0)
        return -error->code;
    if (command)
        *data = command->scsi.data + command->scsi.received;
    return 0;
}

int command_receive_data(struct session *session, const uint8_t *header,
                         struct storm_error *error)
{
    struct command *command;

    if (match_data(session, header, &command, error) < 0)
        return -error->code;
    if (!command)
        return 0;
    command->scsi.received += pdu_data_length(header);
    if (command->scsi.received == command->burst_end)
        proceed(command);
    else if (header[PDU_FLAGS] & PDU_FINAL)
        return storm_fail(error, EPROTO, "a burst of data ended early");
    return 0;
}

/* ---- Aborting ---- */

static void abandon(struct command *command)
{
    retire(command);
    command->session->budget_used -= command->cost;
    command->session = NULL;
    if (command->state == RUNNING)
        command->target->orphans++;
    else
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
