#include "target/reply.h"

#include <stdlib.h>

#define SENSE_HAS_INFORMATION 0x80
#define SENSE_POINTS_AT_CDB 0xc0

/* What the initiator was ready to move in the direction that the data took. */
static uint32_t room(const struct command *command)
{
    uint8_t direction = command->scsi.returns_data ? PDU_READS : PDU_WRITES;

    return command->scsi.length == 0 || command->flags & direction
               ? command->expected
               : 0;
}

static void put_residual(uint8_t *header, const struct command *command)
{
    uint32_t length = command->scsi.length, expected = room(command);

    if (command->scsi.outcome && command->scsi.returns_data)
        length = 0;
    if (length != expected)
        header[PDU_FLAGS] |= length > expected ? PDU_OVERFLOW : PDU_UNDERFLOW;
    put32(header + PDU_RESIDUAL, MAX(length, expected) - MIN(length, expected));
}

/* The last PDU carries the status too. */
static uint8_t *send_data(struct command *command, uint32_t length)
{
    struct session *session = command->session;
    /* A ping's echo can only go between two PDUs, so none is long. */
    uint32_t segment =
        MIN(session->params.value[PARAM_PEER_SEGMENT_LENGTH], MIB);
    uint32_t burst = session->params.value[PARAM_MAX_BURST];
    uint8_t *header = NULL;

    /* Until it is sent, a reply may hold only what the budget or the wire's
     * backlog counts. */
    if (length != command->cost)
        command->scsi.data = must(realloc(command->scsi.data, length));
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

static void put_sense(uint8_t *sense, const struct scsi_command *scsi)
{
    sense_encode(sense, scsi->outcome);
    if (scsi->outcome == SENSE_MISCOMPARE) {
        sense[0] |= SENSE_HAS_INFORMATION;
        put32(sense + 3, scsi->difference);
    } else if (scsi->wrong_byte) {
        sense[15] = SENSE_POINTS_AT_CDB;
        put16(sense + 16, scsi->wrong_byte);
    }
}

static uint8_t *send_status(struct command *command)
{
    uint32_t outcome = command->scsi.outcome;
    uint8_t status = outcome >> 24, data[2 + SENSE_SIZE] = {0, SENSE_SIZE};
    bool has_sense = outcome && !status;

    free(command->scsi.data);
    command->scsi.data = NULL;
    if (has_sense)
        put_sense(data + 2, &command->scsi);

    uint8_t *header =
        session_reply(command->session, PDU_RESPONSE, command->tag, data,
                      has_sense ? sizeof data : 0);
    header[PDU_STATUS] = has_sense ? SCSI_CHECK_CONDITION : status;
    return header;
}

void reply_send(struct command *command)
{
    const struct scsi_command *scsi = &command->scsi;
    uint32_t length = scsi->returns_data && !scsi->outcome
                          ? MIN(scsi->length, room(command))
                          : 0;

    put_residual(length ? send_data(command, length) : send_status(command),
                 command);
}
