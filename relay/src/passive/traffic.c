#include "passive/traffic.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "core/event.h"
#include "core/pass.h"
#include "iscsi/pdu.h"
#include "passive/correct.h"

#define SENSE_LENGTH_SIZE 2

static const struct course untouched = {.is_untouched = true};
static const struct course wiped = {0};

static struct open_command *command_of(const struct traffic *traffic,
                                       const uint8_t *header)
{
    return ledger_find(&traffic->ledger, get32(header + PDU_TASK_TAG));
}

bool traffic_goes_on_with(const struct traffic *traffic, const uint8_t *header)
{
    return pdu_opcode(header) == PDU_DATA_OUT && command_of(traffic, header);
}

/* ---- Data ---- */

static int no_such_command(struct storm_error *error)
{
    return storm_fail(error, EPROTO, "it sent data that no command has");
}

/* For data that goes the way of op, from so far into the command's. */
static struct course plot(const struct traffic *traffic,
                          const struct open_command *command, enum storm_op op,
                          uint32_t position)
{
    const struct ruling *ruling = &command->ruling;

    if (ruling->refusal)
        return wiped;
    if (!ruling->is_io || !export_has_services(traffic->export))
        return untouched;
    if (ruling->op != op || position >= ruling->length)
        return wiped;
    return (struct course){.op = op,
                           .offset = ruling->offset + position,
                           .length = ruling->length - position};
}

void traffic_run(const struct traffic *traffic, struct course *course,
                 uint8_t *data, uint32_t length)
{
    uint32_t shown = MIN(length, course->length);

    if (course->is_untouched)
        return;
    stack_pass(traffic->export->stack, course->op, course->offset, data, shown);
    memset(data + shown, 0, length - shown);
    course->offset += shown;
    course->length -= shown;
}

/* ---- Requests ---- */

static void replace_cdb(uint8_t *cdb, uint8_t opcode)
{
    memset(cdb, 0, CDB_SIZE);
    cdb[0] = opcode;
}

static bool heeds_attention(const uint8_t *cdb)
{
    return cdb[0] != SCSI_INQUIRY && cdb[0] != SCSI_REPORT_LUNS &&
           cdb[0] != SCSI_REQUEST_SENSE;
}

static struct ruling rule(struct traffic *traffic, uint8_t *header)
{
    uint8_t *cdb = header + PDU_CDB;
    struct ruling ruling =
        rule_on(traffic->export, get64(header + PDU_LUN), cdb);

    if (traffic->attention && heeds_attention(cdb) &&
        ruling.refusal != SENSE_NO_SUCH_LUN) {
        ruling = (struct ruling){.refusal = traffic->attention};
        traffic->attention = SENSE_NONE;
    }
    if (ruling.refusal)
        replace_cdb(cdb, SCSI_RESERVED_OPCODE);
    /* A stopped LUN could not be identified, so nobody could log in to start
     * it again. */
    else if (cdb[0] == SCSI_START_STOP_UNIT && !(cdb[4] & 0xf1))
        replace_cdb(cdb, SCSI_TEST_UNIT_READY);
    return ruling;
}

static int begin_data_out(struct traffic *traffic,
                          const struct open_command *command,
                          const uint8_t *header, uint32_t position,
                          struct storm_error *error)
{
    if (!command ||
        (uint64_t)position + pdu_data_length(header) > command->expected_length)
        return no_such_command(error);
    traffic->request_course = plot(traffic, command, STORM_WRITE, position);
    return STREAM_FLOW;
}

static int begin_command(struct traffic *traffic, uint8_t *header,
                         struct storm_error *error)
{
    struct open_command *command =
        ledger_add(&traffic->ledger, get32(header + PDU_TASK_TAG), error);

    if (!command)
        return -error->code;
    command->expected_length = get32(header + PDU_EXPECTED_LENGTH);
    command->began_us = loop_now_us();
    command->ruling = rule(traffic, header);
    return begin_data_out(traffic, command, header, 0, error);
}

static int begin_task_function(struct traffic *traffic, const uint8_t *header,
                               struct storm_error *error)
{
    unsigned function = header[PDU_FLAGS] & ~PDU_FINAL;

    /* Those above concern the whole target. */
    if (function > LUN_RESET ||
        !export_has_lun(traffic->export, get64(header + PDU_LUN)))
        return storm_fail(error, EPERM, "it tried to manage other LUNs");
    if (function == ABORT_TASK)
        ledger_give_up(&traffic->ledger, get32(header + PDU_REFERENCED_TAG));
    else
        ledger_give_up_all(&traffic->ledger);
    return STREAM_FLOW;
}

int traffic_begin_request(struct traffic *traffic, uint8_t *header,
                          struct storm_error *error)
{
    traffic->request_course = untouched;
    switch (pdu_opcode(header)) {
    case PDU_COMMAND:
        return begin_command(traffic, header, error);
    case PDU_DATA_OUT:
        return begin_data_out(traffic, command_of(traffic, header), header,
                              get32(header + PDU_OFFSET), error);
    case PDU_TASK_REQUEST:
        return begin_task_function(traffic, header, error);
    case PDU_NOP_OUT:
    case PDU_LOGOUT_REQUEST:
        return STREAM_FLOW;
    default:
        return storm_fail(error, EPROTO, "it sent a PDU with opcode %#x",
                          pdu_opcode(header));
    }
}

/* ---- Replies ---- */

static void count_success(struct lun_counters *counters,
                          const struct open_command *command)
{
    uint64_t length = MIN(command->ruling.length, command->expected_length);
    uint64_t took_us = loop_now_us() - command->began_us;

    if (command->ruling.op == STORM_READ) {
        counters->reads++;
        counters->read_bytes += length;
        counters->read_us += took_us;
    } else if (command->ruling.op == STORM_WRITE) {
        counters->writes++;
        counters->written_bytes += length;
        counters->write_us += took_us;
    } else {
        counters->flushes++;
    }
}

static void count_failure(struct lun_counters *counters,
                          const struct ruling *ruling, uint32_t sense)
{
    static const char *const names[] = {"read", "write", "flush"};
    static struct throttle throttle;
    char reason[64];

    /* These are news for the initiator, or its own mistakes. */
    if (sense_key(sense) == KEY_UNIT_ATTENTION ||
        sense_key(sense) == KEY_RECOVERED_ERROR ||
        sense_key(sense) == KEY_ILLEGAL_REQUEST)
        return;
    counters->errors++;
    snprintf(reason, sizeof reason, "the storage answered with sense %06x",
             sense);
    throttled_event(&throttle, STORM_ERROR, "io-error",
                    STORM_FIELDS(STORM_TEXT("operation", names[ruling->op]),
                                 STORM_NUMBER("offset", ruling->offset),
                                 STORM_NUMBER("length", ruling->length),
                                 STORM_TEXT("reason", reason)));
}

static int conclude(struct traffic *traffic, struct open_command *command,
                    const uint8_t *header, uint32_t sense,
                    struct storm_error *error)
{
    const struct ruling *ruling = &command->ruling;
    bool is_good = header[PDU_STATUS] == SCSI_GOOD && !header[PDU_RESULT];

    if (is_good && ruling->refusal)
        return storm_fail(error, EPROTO, "it carried out a reserved opcode");
    if (sense_key(ruling->refusal) == KEY_UNIT_ATTENTION &&
        sense != ruling->refusal)
        traffic->attention = ruling->refusal; /* It is yet to be told. */
    if (ruling->is_io && is_good)
        count_success(traffic->counters, command);
    else if (ruling->is_io && header[PDU_STATUS] == SCSI_CHECK_CONDITION)
        count_failure(traffic->counters, ruling, sense);
    ledger_remove(&traffic->ledger, command);
    return 0;
}

static int end_data_in(struct traffic *traffic, struct open_command *command,
                       const uint8_t *header, struct storm_error *error)
{
    if (!(header[PDU_FLAGS] & PDU_HAS_STATUS))
        return 0;
    return conclude(traffic, command, header, SENSE_NONE, error);
}

static int begin_data_in(struct traffic *traffic, const uint8_t *header,
                         struct storm_error *error)
{
    struct open_command *command = command_of(traffic, header);

    if (!command)
        return no_such_command(error);
    if (command->ruling.description)
        return STREAM_HOLD;
    traffic->reply_course =
        plot(traffic, command, STORM_READ, get32(header + PDU_OFFSET));
    return end_data_in(traffic, command, header, error) ?: STREAM_FLOW;
}

int traffic_begin_reply(struct traffic *traffic, uint8_t *header,
                        struct storm_error *error)
{
    traffic->reply_course = untouched;
    switch (pdu_opcode(header)) {
    case PDU_DATA_IN:
        return begin_data_in(traffic, header, error);
    case PDU_RESPONSE:
    case PDU_REJECT:
        return STREAM_HOLD;
    default:
        return STREAM_FLOW;
    }
}

static int edit_description(struct traffic *traffic, const uint8_t *header,
                            uint8_t *data, struct storm_error *error)
{
    struct open_command *command = command_of(traffic, header);
    uint32_t position = get32(header + PDU_OFFSET);
    uint32_t length = pdu_data_length(header);

    /* Its tag may have been used again while the PDU was held. */
    if (!command || !command->ruling.description)
        return no_such_command(error);
    if (position == 0) {
        if (correct_description(traffic->export, command->ruling.description,
                                data, length, error) < 0)
            return -error->code;
    } else if (position < DESCRIPTION_SIZE && length > 0) {
        return storm_fail(error, EPROTO,
                          "it splits a short reply, which passive mode does "
                          "not support");
    } else if (command->ruling.description == DESCRIBES_LUNS) {
        memset(data, 0, length);
    }
    return end_data_in(traffic, command, header, error);
}

static int edit_response(struct traffic *traffic, const uint8_t *header,
                         uint8_t *data, struct storm_error *error)
{
    struct open_command *command = command_of(traffic, header);
    uint32_t length = pdu_data_length(header), sense = SENSE_NONE;

    if (!command)
        return 0;
    if (length > SENSE_LENGTH_SIZE) {
        length = MIN(length - SENSE_LENGTH_SIZE, get16(data));
        data += SENSE_LENGTH_SIZE;
        sense = sense_decode(data, length);
    }
    if (command->ruling.refusal && sense == SENSE_INVALID_OPCODE) {
        sense = command->ruling.refusal;
        correct_sense(data, length, sense);
    }
    return conclude(traffic, command, header, sense, error);
}

int traffic_edit_reply(struct traffic *traffic, uint8_t *header, uint8_t *data,
                       struct storm_error *error)
{
    if (pdu_opcode(header) == PDU_DATA_IN)
        return edit_description(traffic, header, data, error);
    if (pdu_opcode(header) == PDU_RESPONSE)
        return edit_response(traffic, header, data, error);
    /* A Reject, which holds the header that it is about. */
    if (pdu_data_length(header) >= PDU_HEADER_SIZE)
        ledger_give_up(&traffic->ledger, get32(data + PDU_TASK_TAG));
    return 0;
}
