#include "target/collect.h"

#include <errno.h>
#include <stdlib.h>

int collect_check(const struct session *session, const uint8_t *header,
                  struct storm_error *error)
{
    const uint32_t *params = session->params.value;
    uint32_t length = pdu_data_length(header);

    if (length &&
        (!(header[PDU_FLAGS] & PDU_WRITES) || !params[PARAM_IMMEDIATE_DATA] ||
         length > params[PARAM_FIRST_BURST] ||
         length > get32(header + PDU_EXPECTED_LENGTH)))
        return storm_fail(error, EPROTO, "a command has unexpected data");
    return 0;
}

/* No command has a use for more, and the residual tells what was left. */
uint32_t collect_length(const struct command *command)
{
    return command->flags & PDU_WRITES
               ? MIN(command->expected, LUN_MAX_TRANSFER)
               : 0;
}

static void open_burst(struct command *command, uint32_t tag, uint32_t end)
{
    command->in_burst = true;
    command->transfer_tag = tag;
    command->burst_end = end;
    command->data_number = 0;
}

static void make_room(struct command *command, uint32_t length)
{
    command->scsi.data = must(realloc(command->scsi.data, length));
}

void collect_begin(struct command *command)
{
    const uint32_t *params = command->session->params.value;
    uint32_t end = MIN(collect_length(command), params[PARAM_FIRST_BURST]);

    if (!(command->flags & PDU_FINAL) && !params[PARAM_INITIAL_R2T] &&
        command->scsi.received < end) {
        make_room(command, end);
        open_burst(command, PDU_NO_TAG, end);
    }
}

bool collect_more(struct command *command)
{
    struct session *session = command->session;
    uint32_t offset = command->scsi.received;
    uint32_t length = MIN(collect_length(command) - offset,
                          session->params.value[PARAM_MAX_BURST]);

    if (length == 0)
        return false;
    if (command->r2t_count == 0)
        make_room(command, collect_length(command));
    open_burst(command, ++session->last_transfer_tag & INT32_MAX,
               offset + length);

    uint8_t *header = wire_send(&session->wire, PDU_R2T, PDU_FINAL, NULL, 0);
    session_stamp(session, header, command->tag, false);
    put16(header + PDU_LUN, command->lun_address);
    put32(header + PDU_TRANSFER_TAG, command->transfer_tag);
    put32(header + PDU_DATA_SN, command->r2t_count++);
    put32(header + PDU_OFFSET, offset);
    put32(header + PDU_DESIRED_LENGTH, length);
    return true;
}

/* A wrong DataSN means that a PDU was lost to a digest error (RFC 7143, 7.9).
 * After a fault, the rest of the burst is dropped unseen. */
static int check_sequence(struct command *command, const uint8_t *header,
                          struct storm_error *error)
{
    bool is_awaited = command->in_burst &&
                      get32(header + PDU_TRANSFER_TAG) == command->transfer_tag;

    if (is_awaited && !command->fault &&
        get32(header + PDU_DATA_SN) != command->data_number)
        command->fault = SENSE_DIGEST_ERROR;
    if (is_awaited && (command->fault ||
                       (get32(header + PDU_OFFSET) == command->scsi.received &&
                        pdu_data_length(header) <=
                            command->burst_end - command->scsi.received)))
        return 0;
    return storm_fail(error, EPROTO, "data came that was not asked for");
}

int collect_place(struct command *command, const uint8_t *header,
                  uint8_t **data, struct storm_error *error)
{
    if (check_sequence(command, header, error) < 0)
        return -error->code;
    if (!command->fault)
        *data = command->scsi.data + command->scsi.received;
    return 0;
}

int collect_receive(struct command *command, const uint8_t *header,
                    struct storm_error *error)
{
    bool is_final = header[PDU_FLAGS] & PDU_FINAL;

    if (check_sequence(command, header, error) < 0)
        return -error->code;
    /* Only the F bit ends a burst, and it may come in an empty PDU. */
    command->in_burst = !is_final;
    if (command->fault)
        return 0;
    command->data_number++;
    command->scsi.received += pdu_data_length(header);

    bool is_full = command->scsi.received == command->burst_end;
    /* What the unsolicited burst leaves out is asked for later. */
    if (is_final && !is_full && command->transfer_tag != PDU_NO_TAG)
        command->fault = SENSE_TOO_LITTLE_DATA;
    return 0;
}
